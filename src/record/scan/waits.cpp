#include "record/scan/waits.h"

#include <poll.h>

#include "record/scan/bare_file.h"
#include "record/scan/descriptors.h"

namespace tallymem::record::scan {
namespace {

/// A wait on more descriptors is left alone.
constexpr std::uint64_t most_polled = 1024;

Text<48> path_of(const char* folder, int descriptor, const Stop& stop) {
  return Text<48>() << "/proc/" << static_cast<std::uint64_t>(stop.process) << folder
                    << static_cast<std::uint64_t>(descriptor);
}

bool leads_to(std::string_view beginning, int descriptor, const Stop& stop) {
  if (!was_closed_among_threads(descriptor)) return true;
  char room[32];
  const std::string_view target = read_link(AT_FDCWD, path_of("/fd/", descriptor, stop).c_str(), room);
  return !target.empty() && target.starts_with(beginning);
}

bool is_open(int descriptor, const Stop& stop) { return leads_to("", descriptor, stop); }

/// A call that takes what has come must find the very same file, and one that still waits.
bool is_unchanged(int descriptor, const Stop& stop) {
  char room[64];
  std::string_view details = BareFile(path_of("/fdinfo/", descriptor, stop).c_str()).read(room);
  constexpr std::string_view label = "flags:\t";
  details.remove_prefix(std::min(details.find(label), details.size()));
  int flags = O_NONBLOCK;
  if (!details.empty()) std::from_chars(details.begin() + label.size(), details.end(), flags, 8);
  return (flags & O_NONBLOCK) == 0 && !was_closed_among_threads(descriptor);
}

/// Through the kernel, since the thread may have woken and freed them.
template <class T>
std::span<T> copy_of(std::uint64_t address, std::span<T> room) {
  const std::span bytes(reinterpret_cast<char*>(room.data()), address != 0 ? room.size_bytes() : 0);
  return room.first(BareFile("/proc/self/mem").read(bytes, address).size() / sizeof(T));
}

/// A call that an earlier stop has cut goes on under another number, with its arguments. If it is a poll, that has
/// cleared the results. The other calls that do so have no such array.
bool may_be_polled(const pollfd& entry) { return entry.revents == 0 && entry.fd < 1 << 20; }

bool are_polled_open(const Wait& wait, const Stop& stop) {
  pollfd room[most_polled];
  const std::span asked = copy_of(wait.arguments[0], std::span(room, std::min(wait.arguments[1], most_polled)));
  if (wait.call == SYS_restart_syscall && (asked.empty() || !std::ranges::all_of(asked, may_be_polled))) return true;
  return wait.arguments[1] <= most_polled &&
         std::ranges::all_of(asked, [&](const pollfd& entry) { return is_open(entry.fd, stop); });
}

bool is_set_open(std::uint64_t set, int count, const Stop& stop) {
  std::uint8_t bits[most_polled / 8] = {};
  copy_of(set, std::span(bits, (count + 7) / 8));
  for (int descriptor = 0; descriptor < count; ++descriptor) {
    if ((bits[descriptor / 8] >> descriptor % 8 & 1) != 0 && !is_open(descriptor, stop)) return false;
  }
  return true;
}

bool are_selected_open(const Wait& wait, const Stop& stop) {
  const auto count = static_cast<unsigned>(wait.arguments[0]);
  const auto is_all_open = [&](std::uint64_t set) { return is_set_open(set, static_cast<int>(count), stop); };
  return count <= most_polled && std::ranges::all_of(std::span(wait.arguments).subspan(1, 3), is_all_open);
}

}  // namespace

Wait::Wait(std::string_view line) {
  std::from_chars(line.begin(), line.end(), call);
  for (std::uint64_t& argument : arguments) {
    line.remove_prefix(std::min(line.find(" 0x"), line.size() - 3) + 3);
    std::from_chars(line.begin(), line.end(), argument, 16);
  }
}

bool Wait::outlasts(const Stop& stop) const {
  const auto descriptor = static_cast<int>(arguments[0]);
  switch (call) {
    case -1:
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_sched_yield:
      return true;
    case SYS_restart_syscall:
    case SYS_poll:
    case SYS_ppoll:
      return are_polled_open(*this, stop);
    case SYS_select:
    case SYS_pselect6:
      return are_selected_open(*this, stop);
    case SYS_read:
    case SYS_accept:
    case SYS_accept4:
      return stop.is_ending && is_unchanged(descriptor, stop);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return (stop.is_ending || static_cast<int>(arguments[3]) < 0) && leads_to(epoll_target, descriptor, stop);
    case SYS_rt_sigtimedwait:
      return stop.is_ending || arguments[2] == 0;
    default:
      return false;
  }
}

}  // namespace tallymem::record::scan
