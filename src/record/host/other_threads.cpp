#include "record/host/other_threads.h"

#include <dirent.h>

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

/// A thread that has been joined is listed for a moment longer.
bool is_parked(std::string_view thread, std::span<char> room) {
  return is_endless_private_wait(text_of(thread, "syscall", room)) ||
         !trace::parse_stat(text_of(thread, "stat", room)).is_unharmed();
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

bool are_other_threads_parked(std::span<char> room) {
  // Enough for "." and "..", and for one thread too many.
  constexpr std::size_t longest_entry = 32, list_bytes = (max_threads + 3) * longest_entry;
  const std::span entries = File("/proc/self/task", O_RDONLY | O_DIRECTORY).entries(room.first(list_bytes));
  const std::size_t threads = count_threads(entries, [](std::string_view) { return true; });
  const auto is_harmless = [&, own = static_cast<std::uint64_t>(sys(SYS_gettid))](std::string_view thread) {
    return trace::leading_number(thread) == own || is_parked(thread, room.subspan(list_bytes));
  };
  return threads != 0 && threads <= max_threads && count_threads(entries, is_harmless) == threads;
}

}  // namespace tallymem::record::host
