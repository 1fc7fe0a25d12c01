// What the small test programs share. A file holds several, and its first argument names one.
#pragma once

#define __CUDA_API_VERSION_INTERNAL  // NOLINT(*-reserved-*)
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include "control.h"

inline void expect(bool holds, const char* what, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s\n", line, what);
  std::_Exit(99);
}
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == CUDA_SUCCESS, #call, __LINE__)

using Programs = std::map<std::string, std::function<void()>>;

/// With no argument, lists the programs.
inline int run_named(const Programs& programs, int count, char** words) {
  if (count > 1) {
    programs.at(words[1])();
    return 0;
  }
  for (const auto& [name, program] : programs) std::puts(name.c_str());
  return 0;
}

inline CUcontext use_device(CUdevice device = 0) {
  CUcontext context = nullptr;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  return context;
}

inline CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  OK(cuMemAlloc_v2(&address, bytes));
  return address;
}

inline CUresult launch(std::size_t stack_bytes = 0) {
  return cuLaunchKernel(reinterpret_cast<CUfunction>(stack_bytes), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}

inline CUmemGenericAllocationHandle create_physical(std::size_t bytes,
                                                    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

inline CUmemoryPool create_pool(int device = 0) {
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  CUmemoryPool pool = nullptr;
  OK(cuMemPoolCreate(&pool, &properties));
  return pool;
}
