// OpenCL's objects other than memory, which has a back end of its own.
#pragma once

#include "libraries/row.h"

namespace tallymem::libraries::rows {

inline constexpr std::string_view opencl_soname = "libOpenCL";

// clang-format off
inline constexpr ObjectRow opencl_objects[] = {
    {.noun = "OpenCL context", .destroy_call = "clReleaseContext", .is_on_host = true},
    {.noun = "OpenCL queue", .destroy_call = "clReleaseCommandQueue", .is_on_host = true},
    {.noun = "OpenCL program", .destroy_call = "clReleaseProgram", .is_on_host = true},
    {.noun = "OpenCL kernel", .destroy_call = "clReleaseKernel", .is_on_host = true},
    {.noun = "OpenCL event", .destroy_call = "clReleaseEvent", .is_on_host = true, .is_frequent = true}};
inline constexpr CallRow opencl_calls[] = {
    {"clCreateContext", make, "", 0, 0, 0, Gives::handle},
    {"clCreateContextFromType", make, "", 0, 0, 0, Gives::handle},
    {"clRetainContext", retain}, {"clReleaseContext", destroy},
    {"clCreateCommandQueue*", make, "", 0, 1, 0, Gives::handle},
    {"clRetainCommandQueue", retain, "", 0, 1}, {"clReleaseCommandQueue", destroy, "", 0, 1},
    {"clCreateProgramWith*", make, "", 0, 2, 0, Gives::handle},
    {"clLinkProgram", make, "", 0, 2, 0, Gives::handle},
    {"clBuildProgram", use, "", 0, 2}, {"clCompileProgram", use, "", 0, 2},
    {"clRetainProgram", retain, "", 0, 2}, {"clReleaseProgram", destroy, "", 0, 2},
    {"clCreateKernel", make, "", 0, 3, 0, Gives::handle},
    {"clCloneKernel", make, "", 0, 3, 0, Gives::handle},
    {"clRetainKernel", retain, "", 0, 3}, {"clReleaseKernel", destroy, "", 0, 3},
    {"clCreateUserEvent", make, "", 0, 4, 0, Gives::handle},
    {"clRetainEvent", retain, "", 0, 4}, {"clReleaseEvent", destroy, "", 0, 4},
    {"clEnqueueReadBuffer", enqueue, "", 8, 4}, {"clEnqueueWriteBuffer", enqueue, "", 8, 4},
    {"clEnqueueReadBufferRect", enqueue, "", 13, 4}, {"clEnqueueWriteBufferRect", enqueue, "", 13, 4},
    {"clEnqueueFillBuffer", enqueue, "", 8, 4}, {"clEnqueueCopyBuffer", enqueue, "", 8, 4},
    {"clEnqueueCopyBufferRect", enqueue, "", 12, 4}, {"clEnqueueReadImage", enqueue, "", 10, 4},
    {"clEnqueueWriteImage", enqueue, "", 10, 4}, {"clEnqueueFillImage", enqueue, "", 7, 4},
    {"clEnqueueCopyImage", enqueue, "", 8, 4}, {"clEnqueueCopyImageToBuffer", enqueue, "", 8, 4},
    {"clEnqueueCopyBufferToImage", enqueue, "", 8, 4}, {"clEnqueueUnmapMemObject", enqueue, "", 5, 4},
    {"clEnqueueMigrateMemObjects", enqueue, "", 6, 4}, {"clEnqueueNDRangeKernel", enqueue, "", 8, 4},
    {"clEnqueueNativeKernel", enqueue, "", 9, 4}, {"clEnqueueTask", enqueue, "", 4, 4},
    {"clEnqueueMarker", enqueue, "", 1, 4}, {"clEnqueueMarkerWithWaitList", enqueue, "", 3, 4},
    {"clEnqueueBarrierWithWaitList", enqueue, "", 3, 4}, {"clEnqueueSVMFree", enqueue, "", 7, 4},
    {"clEnqueueSVMMemcpy", enqueue, "", 7, 4}, {"clEnqueueSVMMemFill", enqueue, "", 7, 4},
    {"clEnqueueSVMMap", enqueue, "", 7, 4}, {"clEnqueueSVMUnmap", enqueue, "", 4, 4},
    {"clEnqueueSVMMigrateMem", enqueue, "", 7, 4},
    {"clEnqueueAcquireGLObjects", enqueue, "", 5, 4}, {"clEnqueueReleaseGLObjects", enqueue, "", 5, 4},
    {"clEnqueueAcquireEGLObjectsKHR", enqueue, "", 5, 4}, {"clEnqueueReleaseEGLObjectsKHR", enqueue, "", 5, 4},
    {"clEnqueueMapBuffer", enqueue, "", 8, 4, 0, Gives::pointer},
    {"clEnqueueMapImage", enqueue, "", 10, 4, 0, Gives::pointer}};
inline constexpr Code opencl_codes[] = {
    {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE", no_memory}, {-5, "CL_OUT_OF_RESOURCES"},
    {-6, "CL_OUT_OF_HOST_MEMORY", no_host_memory}, {-30, "CL_INVALID_VALUE"},
    {-34, "CL_INVALID_CONTEXT", no_such_handle}, {-36, "CL_INVALID_COMMAND_QUEUE", no_such_handle},
    {-38, "CL_INVALID_MEM_OBJECT"}, {-44, "CL_INVALID_PROGRAM", no_such_handle},
    {-48, "CL_INVALID_KERNEL", no_such_handle}, {-58, "CL_INVALID_EVENT", no_such_handle},
    {-61, "CL_INVALID_BUFFER_SIZE"}};
// clang-format on

}  // namespace tallymem::libraries::rows
