#include "record/host/other_threads.h"

#include <dirent.h>
#include <sys/resource.h>

#include <array>

#include "record/core/sys.h"
#include "record/core/text.h"
#include "trace/proc_text.h"

namespace tallymem::record::host {
namespace {

/// Each takes some 20 µs to look at, in which one that is not parked runs on.
constexpr std::size_t max_threads = 32;
constexpr int max_looks = 3;

std::string_view text_of(std::string_view thread, std::string_view file, std::span<char> room) {
  Text<48> path;
  path << "/proc/self/task/" << thread << "/" << file;
  return File(path.c_str(), O_RDONLY).read(room);
}

/// `call` is the number of the system call that a thread is blocked in and its arguments in hexadecimal, or "running".
bool is_endless_private_wait(std::string_view call) {
  if (trace::leading_number(call) != SYS_futex) return false;
  std::array<std::uint64_t, 4> arguments{};
  for (std::uint64_t& argument : arguments) {
    const std::size_t at = call.find(" 0x");
    if (at == std::string_view::npos) return false;
    call.remove_prefix(at + 3);
    std::from_chars(call.begin(), call.end(), argument, 16);
  }
  const auto [address, operation, value, timeout] = arguments;
  const int kind = static_cast<int>(operation) & ~FUTEX_CLOCK_REALTIME;
  return timeout == 0 && (kind == FUTEX_WAIT_PRIVATE || kind == FUTEX_WAIT_BITSET_PRIVATE);
}

/// How often the other threads have gone to sleep.
long sleeps_of_others() {
  rusage usage{};
  sys(SYS_getrusage, RUSAGE_THREAD, &usage);
  const long own = usage.ru_nvcsw;
  sys(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_nvcsw - own;
}

template <class Test>
bool all_threads(std::span<const char> entries, Test test) {
  while (!entries.empty()) {
    const auto* entry = reinterpret_cast<const dirent64*>(entries.data());
    entries = entries.subspan(entry->d_reclen);
    if (entry->d_name[0] != '.' && !test(std::string_view(entry->d_name))) return false;
  }
  return true;
}

/// With those that have been joined, for a moment longer.
std::uint64_t count_threads(std::span<char> room) {
  return trace::parse_stat(File("/proc/self/stat", O_RDONLY).read(room)).threads;
}

bool are_parked(std::span<char> room) {
  const long sleeps = sleeps_of_others();
  // With "." and "..".
  constexpr std::size_t longest_entry = 32, list_bytes = (max_threads + 2) * longest_entry;
  const std::span entries = File("/proc/self/task", O_RDONLY | O_DIRECTORY).entries(room.first(list_bytes));
  room = room.subspan(list_bytes);
  // Not gettid: /proc may be that of an outer namespace.
  const std::uint64_t own = trace::leading_number(File("/proc/thread-self/stat", O_RDONLY).read(room));
  const auto all_others = [&](auto test) {
    return all_threads(entries,
                       [&](std::string_view thread) { return trace::leading_number(thread) == own || test(thread); });
  };
  const auto stat_of = [&](std::string_view thread) { return trace::parse_stat(text_of(thread, "stat", room)); };
  bool has_waiters = false;
  const auto waits_or_ends = [&](std::string_view thread) {
    if (is_endless_private_wait(text_of(thread, "syscall", room))) return has_waiters = true;
    return !stat_of(thread).is_unharmed();
  };
  if (!all_others(waits_or_ends)) return false;

  // One may have started another before it ended. But the count is also too high if one vanishes just after it.
  for (int look = 0; look < max_looks; ++look) {
    const std::uint64_t threads = count_threads(room);
    std::uint64_t known = 1;
    // One that has just been woken still shows its call.
    const auto sleeps_or_ends = [&](std::string_view thread) {
      const trace::ProcessStat stat = stat_of(thread);
      known += stat.threads != 0 ? 1 : 0;
      return stat.asleep || !stat.is_unharmed();
    };
    if (!all_others(sleeps_or_ends)) return false;
    // Those that pass work round can each be seen waiting in turn.
    if (has_waiters && sleeps_of_others() != sleeps) return false;
    if (known >= threads) return true;
  }
  return false;
}

}  // namespace

OtherThreads other_threads(std::span<char> room) {
  const std::uint64_t threads = count_threads(room);
  if (threads == 0) return OtherThreads::unknown;
  return threads == 1 || (threads <= max_threads && are_parked(room)) ? OtherThreads::parked : OtherThreads::may_run;
}

}  // namespace tallymem::record::host
