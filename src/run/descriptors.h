#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

namespace tallymem::run {

/// As `closefrom`, which glibc has only from 2.34 on.
inline void close_from(int first) {
  constexpr long close_range = 436;  // from Linux 5.9 on
  if (syscall(close_range, first, ~0U, 0) == 0) return;
  std::vector<int> descriptors;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : descriptors) {
    if (descriptor >= first) close(descriptor);
  }
}

}  // namespace tallymem::run
