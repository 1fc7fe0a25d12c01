// The CUDA driver, opened when it is first needed, so that a program which links the library starts without one.
#pragma once

#include <cuda.h>

#include <cstddef>

// clang-format off
#define TALLYMEM_DRIVER_CALLS(CALL) \
  CALL(cuInit) CALL(cuGetErrorName) CALL(cuThreadExchangeStreamCaptureMode) \
  CALL(cuDeviceGetCount) CALL(cuDeviceGetAttribute) CALL(cuDeviceTotalMem) CALL(cuDevicePrimaryCtxRetain) \
  CALL(cuCtxGetCurrent) CALL(cuCtxGetDevice) CALL(cuCtxGetId) CALL(cuCtxPushCurrent) CALL(cuCtxPopCurrent) \
  CALL(cuCtxSetCurrent) CALL(cuCtxSynchronize) \
  CALL(cuMemGetInfo) CALL(cuPointerGetAttributes) CALL(cuMemcpyAsync) CALL(cuMemsetD8Async) \
  CALL(cuMemPoolCreate) CALL(cuMemPoolDestroy) CALL(cuMemPoolGetAttribute) CALL(cuMemPoolSetAttribute) \
  CALL(cuMemPoolTrimTo) CALL(cuMemAllocFromPoolAsync) CALL(cuMemFreeAsync) CALL(cuMemFree) \
  CALL(cuMemAlloc) CALL(cuMemAllocHost) CALL(cuMemFreeHost) \
  CALL(cuStreamCreate) CALL(cuStreamDestroy) CALL(cuStreamGetCtx) CALL(cuStreamGetId) CALL(cuStreamSynchronize) \
  CALL(cuStreamWaitEvent) CALL(cuStreamIsCapturing) CALL(cuStreamGetCaptureInfo) \
  CALL(cuEventCreate) CALL(cuEventDestroy) CALL(cuEventRecord) CALL(cuEventQuery) CALL(cuEventSynchronize) \
  CALL(cuGraphGetNodes) CALL(cuGraphNodeGetType) CALL(cuGraphMemAllocNodeGetParams) \
  CALL(cuUserObjectCreate) CALL(cuUserObjectRelease) CALL(cuGraphRetainUserObject) \
  CALL(cuModuleLoadData) CALL(cuModuleGetFunction) CALL(cuFuncSetAttribute) CALL(cuLaunchKernel)
// clang-format on

namespace tallymem::library {

struct Driver {
#define TALLYMEM_MEMBER(name) decltype(&::name) name;
  TALLYMEM_DRIVER_CALLS(TALLYMEM_MEMBER)
#undef TALLYMEM_MEMBER
  int devices;
};

/// Throws if there is no driver or no GPU. Once it has returned, it never does.
const Driver& driver();

/// A function of a library that dlopen gave, which is never closed. `remedy` ends the error if it has none of that
/// name.
void* function_of(void* library, const char* name, const char* remedy);

[[noreturn]] void fail(CUresult result, const char* call);

inline void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) fail(result, call);
}

#define TALLYMEM_CALL(name, ...) ::tallymem::library::check(::tallymem::library::driver().name(__VA_ARGS__), #name)

/// Of the current context's device.
std::size_t free_bytes();

/// cuFFT and cuBLAS give vague codes when they cannot allocate. This tells whether such a code may mean that.
bool is_device_nearly_full(std::size_t wanted);

}  // namespace tallymem::library
