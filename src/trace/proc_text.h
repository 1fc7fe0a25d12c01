// What a trace takes from the text of /proc/PID/stat and status. The recorder and `run` must read it alike.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace tallymem::trace {

/// The number after any blanks, or 0.
inline std::uint64_t leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// The value of a line such as "VmHWM:  12 kB", or 0.
inline std::uint64_t status_bytes(std::string_view status, std::string_view label) {
  const std::size_t at = status.find(label);
  if (at == std::string_view::npos) return 0;
  status.remove_prefix(at + label.size());
  return leading_number(status) << 10;
}

/// How many seccomp filters the process has. Before Linux 5.9, only whether it has any.
inline std::uint64_t filters_in(std::string_view status) {
  return std::max<std::uint64_t>(status_bytes(status, "Seccomp_filters:") >> 10,
                                 status_bytes(status, "Seccomp:") != 0 ? 1 : 0);
}

/// Anonymous and shared memory, which cannot be dropped to make room.
inline std::uint64_t lasting_bytes(std::string_view status) {
  return status_bytes(status, "RssAnon:") + status_bytes(status, "RssShmem:");
}

struct ProcessStat {
  std::uint64_t parent = 0;
  std::uint64_t start_ticks = 0;  // with the id, tells a process from all others since boot
  bool exiting = false;           // its first thread is
  bool doomed = false;            // SIGKILL is pending
  bool stopped = false;
  bool asleep = false;
  std::uint64_t user_ticks = 0, system_ticks = 0;
  std::uint64_t threads = 0;  // 0 when there is no such process

  [[nodiscard]] bool lives() const { return threads > (exiting ? 1 : 0); }
  /// Ask this after reading in /proc: once the first thread exits, that shows no memory, and the root for its cgroup.
  [[nodiscard]] bool is_unharmed() const { return threads != 0 && !exiting && !doomed; }
};

inline ProcessStat parse_stat(std::string_view text) {
  constexpr std::uint64_t exiting_flag = 4;  // PF_EXITING
  constexpr std::uint64_t kill_bit = 1 << (9 - 1);
  ProcessStat stat;
  const std::size_t name_end = text.rfind(") ");  // the name may hold anything
  if (name_end == std::string_view::npos) return stat;
  text.remove_prefix(name_end + 2);
  for (int field = 3; field <= 31; ++field) {  // numbered as in proc(5)
    if (field == 3) stat.stopped = text.starts_with('T') || text.starts_with('t');
    if (field == 3) stat.asleep = text.starts_with('S');
    if (field == 4) stat.parent = leading_number(text);
    if (field == 9) stat.exiting = (leading_number(text) & exiting_flag) != 0;
    if (field == 14) stat.user_ticks = leading_number(text);
    if (field == 15) stat.system_ticks = leading_number(text);
    if (field == 20) stat.threads = leading_number(text);
    if (field == 22) stat.start_ticks = leading_number(text);
    if (field == 31) stat.doomed = (leading_number(text) & kill_bit) != 0;
    text.remove_prefix(text.find(' ') + 1);
  }
  return stat;
}

inline constexpr const char* scanner_name = "tallymem-scan";

/// Whether that text is of a process which is scanning another's memory.
inline bool is_scanner(std::string_view stat) {
  return stat.find(scanner_name) != std::string_view::npos && parse_stat(stat).lives();
}

/// One that is exiting may still be giving its pages back.
inline bool holds_snapshot(std::string_view stat) {
  return stat.find(scanner_name) != std::string_view::npos && stat.find(") Z ") == std::string_view::npos;
}

}  // namespace tallymem::trace
