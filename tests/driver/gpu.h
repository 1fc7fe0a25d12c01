// The state that the test driver and its NVML share, across processes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "control.h"

namespace test_driver {

struct Client {
  std::atomic<int> pid;
  std::atomic<int> contexts[devices];
  std::atomic<std::int64_t> used[devices];
};

struct Gpu {
  std::atomic<int> count;
  Client clients[256];
};

[[gnu::visibility("hidden")]] inline Gpu& gpu() {  // an exported static would keep the driver from being unloaded
  static Gpu* const mapped = [] {
    const char* path = std::getenv("TEST_GPU");
    const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof(Gpu)) != 0) std::abort();
    void* address = mmap(nullptr, sizeof(Gpu), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return static_cast<Gpu*>(address);
  }();
  return *mapped;
}

inline bool is_set(const char* variable, std::string_view mode) {
  const char* value = std::getenv(variable);
  return value != nullptr && value == mode;
}

}  // namespace test_driver
