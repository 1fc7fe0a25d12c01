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

/// Up to the first that fails the test.
template <class Test>
std::size_t count_threads(std::span<const char> entries, Test test) {
  std::size_t count = 0;
  while (!entries.empty()) {
    const auto* entry = reinterpret_cast<const dirent64*>(entries.data());
    entries = entries.subspan(entry->d_reclen);
    if (entry->d_name[0] == '.') continue;
    if (!test(std::string_view(entry->d_name))) break;
    ++count;
  }
  return count;
}

}  // namespace

OtherThreads other_threads(std::span<char> room) {
  const long sleeps = sleeps_of_others();
  // Enough for "." and "..", and for one thread too many.
  constexpr std::size_t longest_entry = 32, list_bytes = (max_threads + 3) * longest_entry;
  const std::span entries = File("/proc/self/task", O_RDONLY | O_DIRECTORY).entries(room.first(list_bytes));
  room = room.subspan(list_bytes);
  const std::size_t threads = count_threads(entries, [](std::string_view) { return true; });
  if (threads == 0) return OtherThreads::unknown;
  if (threads == 1) return OtherThreads::parked;
  if (threads > max_threads) return OtherThreads::may_run;

  // Not gettid: /proc may be that of an outer namespace.
  const std::uint64_t own = trace::leading_number(File("/proc/thread-self/stat", O_RDONLY).read(room));
  const auto all_others = [&](auto test) {
    return threads == count_threads(entries, [&](std::string_view thread) {
             return trace::leading_number(thread) == own || test(thread);
           });
  };
  const auto stat_of = [&](std::string_view thread) { return trace::parse_stat(text_of(thread, "stat", room)); };
  // A thread that has been joined is listed for a moment longer.
  bool has_waiters = false;
  const auto waits = [&](std::string_view thread) {
    if (is_endless_private_wait(text_of(thread, "syscall", room))) return has_waiters = true;
    return !stat_of(thread).is_unharmed();
  };
  if (!all_others(waits)) return OtherThreads::may_run;
  if (!has_waiters) return OtherThreads::parked;

  // One that has just been woken still shows its call. And those that pass work round can each be seen waiting in turn.
  const auto is_asleep = [&](std::string_view thread) {
    const trace::ProcessStat stat = stat_of(thread);
    return stat.asleep || !stat.is_unharmed();
  };
  return all_others(is_asleep) && sleeps_of_others() == sleeps ? OtherThreads::parked : OtherThreads::may_run;
}

}  // namespace tallymem::record::host
