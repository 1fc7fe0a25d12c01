#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <fstream>
#include <tuple>

#include "cli/commands.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

template <class... Arguments>
void call(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(driver, name));
  if (function == nullptr) throw Error("the driver has no {}", name);
  const CUresult result = function(arguments...);
  if (result == CUDA_SUCCESS) return;
  const char* error = nullptr;
  if (const auto name_of = reinterpret_cast<decltype(&cuGetErrorName)>(dlsym(driver, "cuGetErrorName")))
    name_of(result, &error);
  throw Error("{} returned {}", name, error != nullptr ? error : std::to_string(result));
}

void use_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) throw Error("no NVIDIA driver is installed ({})", dlerror());
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  call(driver, "cuInit", 0U);
  call(driver, "cuDevicePrimaryCtxRetain", &context, CUdevice{0});
  call(driver, "cuCtxSetCurrent", context);
  call(driver, "cuMemAlloc_v2", &memory, probe_bytes);
}

}  // namespace

void probe_command(const std::filesystem::path& obstacle) {
  // The host has a balance only if something is recorded there, and at its peak only if that lasts until the census.
  std::ignore = mmap(nullptr, probe_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  try {
    use_gpu();
  } catch (const Error& error) {
    std::ofstream(obstacle) << error.what();
  }
}

}  // namespace tallymem::cli
