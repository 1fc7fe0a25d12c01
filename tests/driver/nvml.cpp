// Stands in for NVML. Like the real one, it lists a process only while that has a context.
#include "nvml/nvml.h"

#include <cstdio>
#include <string>

#include "gpu.h"

using namespace test_driver;
namespace nvml = tallymem::nvml;

namespace {

constexpr int not_found = 6;
constexpr int driver_not_loaded = 9;
constexpr int host_pid_offset = 5'000'000;
int ordinals[devices] = {0, 1};

}  // namespace

extern "C" {

int nvmlInit_v2() { return is_set("TEST_NVML", "broken") ? driver_not_loaded : 0; }

int nvmlSystemGetDriverVersion(char* version, unsigned room) { return std::snprintf(version, room, "1.2.3") < 0; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, int** device) {
  if (index >= devices) return not_found;
  *device = &ordinals[index];
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, int** device) {
  for (unsigned index = 0; index < devices; ++index) {
    if (uuid == "GPU-f0" + std::to_string(index) + "00000-0000-0000-0000-000000000000")
      return nvmlDeviceGetHandleByIndex_v2(index, device);
  }
  return not_found;
}

int nvmlDeviceGetMemoryInfo(const int* device, nvml::Memory* memory) {
  const std::uint64_t used = used_on(*device);
  *memory = {capacity, capacity - used, used};
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(const int* device, unsigned* count, nvml::Process* processes) {
  *count = 0;
  for (const Client& client : clients()) {
    if (client.contexts[*device] == 0 || !is_alive(client)) continue;
    processes[(*count)++] = {
        static_cast<unsigned>(client.pid + (is_set("TEST_NVML", "host-pids") ? host_pid_offset : 0)),
        is_set("TEST_NVML", "no-figures") ? nvml::not_available : client.used[*device].load()};
  }
  return 0;
}
}
