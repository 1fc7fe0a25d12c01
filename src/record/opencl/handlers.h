// What is recorded around each function in the table. `real` takes the same arguments as the function.
#pragma once

#include <tuple>

#include "record/host/backing.h"
#include "record/opencl/call.h"

namespace tallymem::record::opencl {

/// Each of these ends in a pointer for the error, which may be null. `Size` is the argument with a buffer's size, or 0.
template <std::size_t Size>
inline constexpr auto make_memory = [](Call& call, auto real, auto... given) {
  std::tuple arguments(given...);
  cl_int own_error = CL_SUCCESS;
  cl_int*& error = std::get<sizeof...(given) - 1>(arguments);
  if (error == nullptr) error = &own_error;
  Device device;
  std::size_t bytes = 0;
  if constexpr (std::is_same_v<decltype(std::get<0>(arguments)), cl_context&>)
    device = call.device(std::get<0>(arguments));
  if constexpr (Size != 0) bytes = std::get<Size>(arguments);
  const host::backing::Expected expected(device.is_cpu ? bytes : 0);
  cl_mem memory = std::apply(real, arguments);
  memory != nullptr ? call.made(memory, device) : call.refuse(*error, bytes, device);
  return memory;
};

inline constexpr auto retain_memory = [](Call& call, auto real, cl_mem memory) {
  const cl_int error = real(memory);
  if (error == CL_SUCCESS) call.reference(memory);
  return error;
};

inline constexpr auto release_memory = [](Call& call, auto real, cl_mem memory) {
  call.release(trace::Layer::handle, memory);
  const cl_int error = real(memory);
  call.settle(error);
  return error;
};

/// `real` stores an error if it has one to give.
inline void* allocate(Call& call, Device device, trace::Acquire wanted, cl_int* given_error, auto real) {
  cl_int own_error = CL_SUCCESS;
  cl_int* error = given_error != nullptr ? given_error : &own_error;
  const host::backing::Expected expected(device.is_cpu || wanted.space == trace::Space::pinned ? wanted.bytes : 0);
  void* pointer = real(error);
  wanted.key = reinterpret_cast<std::uintptr_t>(pointer);
  wanted.device = wanted.space == trace::Space::device ? device.id : trace::DeviceId::none;
  pointer != nullptr ? call.acquire(wanted) : call.refuse(*error, wanted.bytes, device, wanted.space);
  return pointer;
}

/// Null may as well mean that the device has no SVM, so it is not taken for a want of memory.
inline constexpr auto allocate_svm = [](Call& call, auto real, cl_context context, cl_svm_mem_flags flags,
                                        std::size_t bytes, cl_uint alignment) {
  return allocate(call, call.device(context), {.bytes = bytes, .kind = trace::Kind::svm}, nullptr,
                  [&](cl_int* /*error*/) { return real(context, flags, bytes, alignment); });
};

inline constexpr auto allocate_usm = [](Call& call, auto real, cl_context context, cl_device_id device, auto properties,
                                        std::size_t bytes, cl_uint alignment, cl_int* given_error) {
  return allocate(call, device != nullptr ? call.device(device) : call.device(context),
                  {.bytes = bytes, .kind = trace::Kind::usm}, given_error,
                  [&](cl_int* error) { return real(context, device, properties, bytes, alignment, error); });
};

inline constexpr auto allocate_host_usm = [](Call& call, auto real, cl_context context, auto properties,
                                             std::size_t bytes, cl_uint alignment, cl_int* given_error) {
  return allocate(call, call.device(context), {.bytes = bytes, .space = trace::Space::pinned, .kind = trace::Kind::usm},
                  given_error, [&](cl_int* error) { return real(context, properties, bytes, alignment, error); });
};

inline constexpr auto free_pointer = [](Call& call, auto real, cl_context context, void* pointer) {
  call.release(trace::Layer::address, pointer);
  if constexpr (std::is_void_v<decltype(real(context, pointer))>) {
    real(context, pointer);
  } else {
    const cl_int error = real(context, pointer);
    call.settle(error);
    return error;
  }
};

/// With a function of the program's to do the freeing, that calls clSVMFree itself.
inline constexpr auto free_in_queue = [](Call& call, auto real, cl_command_queue queue, cl_uint count, void** pointers,
                                         auto function, auto... rest) {
  // Beyond these, a release stands even if the call fails, which can only hide a leak.
  Writer::Place releases[32] = {};
  for (cl_uint index = 0; index < count && pointers != nullptr && function == nullptr; ++index)
    releases[index % std::size(releases)] = call.release(trace::Layer::address, pointers[index]);
  const cl_int error = real(queue, count, pointers, function, rest...);
  if (error == CL_SUCCESS) return error;
  for (const Writer::Place release : releases) call.cancel(release);
  return error;
};

inline constexpr auto finish = [](Call& call, auto real, cl_command_queue queue) {
  const cl_int error = real(queue);
  if (error == CL_SUCCESS) call.drained();
  return error;
};

}  // namespace tallymem::record::opencl
