// The call in which a thread waits. A stop ends it and has it made again, with whatever its descriptors mean by then.
#pragma once

#include <string_view>

#include "record/scan/threads.h"

namespace tallymem::record::scan {

struct Wait {
  long call = -1;
  std::uint64_t arguments[6] = {};

  /// From the thread's line in /proc/PID/task/TID/syscall.
  explicit Wait(std::string_view line);

  /// Other calls may come back early, fail, or begin their time limit again.
  [[nodiscard]] bool outlasts(const Stop& stop) const;
};

}  // namespace tallymem::record::scan
