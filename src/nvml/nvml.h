// The few NVML calls that give the figure nvidia-smi shows. NVML ships with the driver and is opened at run time.
// The recorder includes this file too, so it allocates nothing.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>
#include <span>

namespace tallymem::nvml {

inline constexpr const char* library_name = "libnvidia-ml.so.1";
inline constexpr int success = 0;
inline constexpr int uninitialized = 1;
inline constexpr int library_not_found = 12;
inline constexpr int function_not_found = 13;

/// What NVML puts in place of a figure that it does not have, as under WSL.
inline constexpr std::uint64_t not_available = ~std::uint64_t{0};

using Device = struct OpaqueDevice*;

struct Process {  // nvmlProcessInfo_v2_t
  unsigned pid;
  std::uint64_t used;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct Memory {  // nvmlMemory_t
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

/// Room for the processes on one device.
inline constexpr std::size_t max_processes = 1024;

class Library {
 public:
  /// Returns NVML's error code. The library stays open until the process ends.
  int open() {
    void* library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
    const auto find = [library]<class Function>(Function*& function, const char* name) {
      function = reinterpret_cast<Function*>(dlsym(library, name));
      return function != nullptr;
    };
    if (library != nullptr && find(init_, "nvmlInit_v2") && find(by_uuid_, "nvmlDeviceGetHandleByUUID") &&
        find(by_index_, "nvmlDeviceGetHandleByIndex_v2") && find(memory_, "nvmlDeviceGetMemoryInfo") &&
        find(processes_, "nvmlDeviceGetComputeRunningProcesses_v2")) {
      if (!find(version_, "nvmlSystemGetDriverVersion")) dlerror();
      return init_();
    }
    dlerror();  // the program must not find our error there
    return library == nullptr ? library_not_found : function_not_found;
  }

  [[nodiscard]] bool driver_version(std::span<char> room) const {
    return version_ != nullptr && version_(room.data(), static_cast<unsigned>(room.size())) == success;
  }

  [[nodiscard]] Device device(const char* uuid) const {
    Device found = nullptr;
    return by_uuid_(uuid, &found) == success ? found : nullptr;
  }

  [[nodiscard]] Device device(unsigned index) const {
    Device found = nullptr;
    return by_index_(index, &found) == success ? found : nullptr;
  }

  [[nodiscard]] std::optional<Memory> memory(Device device) const {
    Memory memory{};
    return memory_(device, &memory) == success ? std::optional(memory) : std::nullopt;
  }

  /// The processes with a context on the device, in `room`; none if NVML will not say.
  [[nodiscard]] std::span<Process> processes(Device device, std::span<Process> room) const {
    auto count = static_cast<unsigned>(room.size());
    int status = processes_(device, &count, room.data());
    // A program that shuts NVML down more often than it started it has taken our start with it.
    if (status == uninitialized && init_() == success) status = processes_(device, &count, room.data());
    return room.first(status == success ? count : 0);
  }

 private:
  int (*init_)() = nullptr;
  int (*version_)(char*, unsigned) = nullptr;
  int (*by_uuid_)(const char*, Device*) = nullptr;
  int (*by_index_)(unsigned, Device*) = nullptr;
  int (*memory_)(Device, Memory*) = nullptr;
  int (*processes_)(Device, unsigned*, Process*) = nullptr;
};

inline std::optional<std::uint64_t> used_by(std::span<const Process> processes, unsigned pid) {
  for (const Process& process : processes) {
    if (process.pid == pid && process.used != not_available) return process.used;
  }
  return std::nullopt;
}

}  // namespace tallymem::nvml
