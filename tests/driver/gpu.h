// The state that the test driver and its NVML share, across processes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <span>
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

inline bool is_alive(const Client& client) { return client.pid != 0 && kill(client.pid, 0) == 0; }
[[gnu::visibility("hidden")]] inline std::span<Client> clients() {
  return {gpu().clients, static_cast<std::size_t>(gpu().count)};
}

[[gnu::visibility("hidden")]] inline std::int64_t used_on(int device) {
  std::int64_t used = used_by_others;
  for (const Client& client : clients()) used += is_alive(client) ? client.used[device].load() : 0;
  return used;
}

inline bool is_set(const char* variable, std::string_view mode) {
  const char* value = std::getenv(variable);
  return value != nullptr && value == mode;
}

}  // namespace test_driver
