// Handlers for virtual memory management, whose memory belongs to no context.
#pragma once

#include "record/cuda/exports.h"
#include "record/cuda/handlers/copies.h"
#include "record/cuda/pools.h"

namespace tallymem::record::cuda {

constexpr auto reserve_addresses = [](Call& call, const auto& real, CUdeviceptr* start, std::size_t bytes, auto...) {
  const trace::Acquire wanted{.bytes = bytes,
                              .device = trace::DeviceId::none,
                              .space = Space::address_space,
                              .layer = Layer::reservation,
                              .kind = Kind::reservation};
  call.watch(start);
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted, start);
  return call.result();
};

constexpr auto create_physical = [](Call& call, const auto& real, CUmemGenericAllocationHandle* handle,
                                    std::size_t bytes, const CUmemAllocationProp* properties, auto) {
  trace::Acquire wanted = pools::located(properties != nullptr ? properties->location : CUmemLocation{});
  wanted.bytes = bytes;
  wanted.layer = Layer::handle;
  wanted.kind = Kind::physical;
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted, handle);
  return call.result();
};

constexpr auto retain_physical = [](Call& call, const auto& real, CUmemGenericAllocationHandle* handle, void*) {
  if (call.run(Kind::rounding, real) == CUDA_SUCCESS && handle != nullptr) call.reference(Layer::handle, *handle);
  return call.result();
};

constexpr auto release_physical = [](Call& call, const auto& real, CUmemGenericAllocationHandle handle) {
  if (handle == 0) return call.run_frequent(Kind::rounding, real);
  exports::find_closed(call.lane());
  call.mark(trace::Milestone::launches, launches_so_far());
  handle_was_released = true;
  return call.run_release(Kind::rounding, Layer::handle, handle, real);
};

constexpr auto map_physical = [](Call& call, const auto& real, CUdeviceptr start, std::size_t bytes, std::size_t,
                                 CUmemGenericAllocationHandle handle, auto) {
  const trace::Acquire wanted{.key = start,
                              .bytes = bytes,
                              .parent = handle,
                              .device = trace::DeviceId::none,
                              .space = Space::address_space,
                              .layer = Layer::mapping,
                              .kind = Kind::mapping};
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted);
  return call.result();
};

constexpr auto unmap_physical = [](Call& call, const auto& real, CUdeviceptr start, std::size_t bytes) {
  if (start == 0) return call.run_frequent(Kind::rounding, real);
  exports::find_closed(call.lane());
  return call.run_release(Kind::rounding, Layer::mapping, start, real, bytes);
};

/// A descriptor says nothing of the memory behind it.
inline std::string_view as_data(const void* shareable, CUmemAllocationHandleType type) {
  return {static_cast<const char*>(shareable), type == CU_MEM_HANDLE_TYPE_FABRIC ? sizeof(CUmemFabricHandle) : 0};
}

constexpr auto export_physical = [](Call& call, const auto& real, void* shareable, CUmemGenericAllocationHandle handle,
                                    CUmemAllocationHandleType type, auto) {
  if (call.run(Kind::other, real) != CUDA_SUCCESS) return call.result();
  call.share(trace::Relation::exported, Layer::handle, handle, as_data(shareable, type));
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_SUCCESS;
  if (const int descriptor = *static_cast<int*>(shareable); exports::add(descriptor)) {
    call.acquire({.key = key_of(descriptor),
                  .parent = handle,
                  .device = trace::DeviceId::none,
                  .space = Space::address_space,
                  .layer = Layer::descriptor,
                  .kind = Kind::descriptor});
  }
  return CUDA_SUCCESS;
};

/// A handle to memory that is held elsewhere. Its size is not known until it is mapped.
template <Layer Into>
constexpr auto import_handle = [](Call& call, const auto& real, auto* handle, auto...) {
  const trace::Acquire wanted{.device = call.place().device, .layer = Into, .kind = Kind::imported};
  if (call.run_request(Kind::other, wanted, real)) call.acquire(wanted, handle);
  return call.result();
};

constexpr auto import_physical = [](Call& call, const auto& real, CUmemGenericAllocationHandle* handle, void* shareable,
                                    CUmemAllocationHandleType type) {
  if (import_handle<Layer::handle>(call, real, handle) == CUDA_SUCCESS && handle != nullptr) {
    call.share(trace::Relation::imported, Layer::handle, *handle, as_data(shareable, type));
  }
  return call.result();
};

}  // namespace tallymem::record::cuda
