// The functions of OpenCL that are hooked or called, one row each.
#pragma once

#include <CL/cl_ext.h>

#include "record/route/redirect.h"

// EXPORTED(name, handler) for the loader's own, EXTENSION(name, handler) for those that a platform hands out.
#define TALLYMEM_OPENCL_TABLE(EXPORTED, EXTENSION, QUERY)      \
  EXPORTED(clCreateBuffer, make_memory<2>)                     \
  EXPORTED(clCreateBufferWithProperties, make_memory<3>)       \
  EXPORTED(clCreateSubBuffer, make_memory<0>)                  \
  EXPORTED(clCreateImage, make_memory<0>)                      \
  EXPORTED(clCreateImageWithProperties, make_memory<0>)        \
  EXPORTED(clCreateImage2D, make_memory<0>)                    \
  EXPORTED(clCreateImage3D, make_memory<0>)                    \
  EXPORTED(clRetainMemObject, retain_memory)                   \
  EXPORTED(clReleaseMemObject, release_memory)                 \
  EXPORTED(clSVMAlloc, allocate_svm)                           \
  EXPORTED(clSVMFree, free_pointer)                            \
  EXPORTED(clEnqueueSVMFree, free_in_queue)                    \
  EXPORTED(clFinish, finish)                                   \
  EXPORTED(clGetExtensionFunctionAddress, look_up)             \
  EXPORTED(clGetExtensionFunctionAddressForPlatform, look_up)  \
  QUERY(clGetContextInfo)                                                        \
  QUERY(clGetDeviceInfo)                                                        \
  QUERY(clGetMemObjectInfo)                                                        \
  QUERY(clGetImageInfo)                                                        \
  QUERY(clSetMemObjectDestructorCallback)                                                        \
  EXTENSION(clCreateBufferWithPropertiesINTEL, make_memory<3>) \
  EXTENSION(clHostMemAllocINTEL, allocate_host_usm)            \
  EXTENSION(clDeviceMemAllocINTEL, allocate_usm)               \
  EXTENSION(clSharedMemAllocINTEL, allocate_usm)               \
  EXTENSION(clMemFreeINTEL, free_pointer)                      \
  EXTENSION(clMemBlockingFreeINTEL, free_pointer)

namespace tallymem::record::opencl {

#define TALLYMEM_NAME(name, ...) name,
enum class Function { TALLYMEM_OPENCL_TABLE(TALLYMEM_NAME, TALLYMEM_NAME, TALLYMEM_NAME) count };
#undef TALLYMEM_NAME

inline constexpr auto function_count = static_cast<std::size_t>(Function::count);

extern constinit Redirection redirections[function_count];

/// Calls the loader's own function.
#define TALLYMEM_CL(name) \
  reinterpret_cast<decltype(&::name)>(redirections[static_cast<std::size_t>(Function::name)].real)

}  // namespace tallymem::record::opencl
