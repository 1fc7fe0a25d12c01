// Handlers for memory that belongs to a context: plain, pitched, managed, pinned, registered, arrays and IPC.
#pragma once

#include "record/cuda/array_size.h"
#include "record/cuda/call.h"

namespace tallymem::record::cuda {

inline trace::Acquire in_current_context(Call& call, Kind kind, std::uint64_t bytes, Layer layer = Layer::address) {
  const Place place = call.place();
  const bool on_host = kind == Kind::pinned || kind == Kind::registered;
  return {.bytes = bytes,
          .context = place.context,
          .device = on_host ? trace::DeviceId::none : place.device,
          .space = on_host ? Space::pinned : Space::device,
          .layer = layer,
          .kind = kind};
}

template <Kind Made>
constexpr auto allocate = [](Call& call, const auto& real, auto* pointer, auto bytes, auto...) {
  const trace::Acquire wanted = in_current_context(call, Made, bytes);
  call.watch(pointer);
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted, pointer);
  return call.result();
};

constexpr auto allocate_pitched = [](Call& call, const auto& real, auto* pointer, auto* pitch, std::size_t width,
                                     std::size_t height, unsigned) {
  trace::Acquire wanted = in_current_context(call, Kind::plain, width * height);
  call.watch(pointer);
  if (call.run_request(Kind::rounding, wanted, real) && pitch != nullptr) {
    wanted.bytes = *pitch * height;
    call.acquire(wanted, pointer);
  }
  return call.result();
};

constexpr auto register_host = [](Call& call, const auto& real, void* pointer, std::size_t bytes, unsigned) {
  trace::Acquire wanted = in_current_context(call, Kind::registered, bytes, Layer::registration);
  wanted.key = key_of(pointer);
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted);
  return call.result();
};

constexpr auto create_array = [](Call& call, const auto& real, auto* array, const auto* given, auto... levels) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  if (given != nullptr) {
    shape = {
        .Width = given->Width, .Height = given->Height, .Format = given->Format, .NumChannels = given->NumChannels};
    if constexpr (requires { given->Depth; }) {
      shape.Depth = given->Depth;
      shape.Flags = given->Flags;
    }
  }
  const trace::Acquire wanted =
      in_current_context(call, Kind::array, array_bytes(shape, last_of(1U, levels...)), Layer::object);
  if (call.run_request(Kind::rounding, wanted, real)) call.acquire(wanted, array);
  return call.result();
};

constexpr auto export_pointer = [](Call& call, const auto& real, CUipcMemHandle* handle, CUdeviceptr pointer) {
  if (call.run(Kind::other, real) == CUDA_SUCCESS && handle != nullptr) {
    call.share(trace::Relation::exported, Layer::address, pointer, {handle->reserved, sizeof handle->reserved});
  }
  return call.result();
};

/// Memory of another process or API, which appears at an address here.
constexpr auto import_pointer = [](Call& call, const auto& real, CUdeviceptr* pointer, const auto& source,
                                   const auto&...) {
  trace::Acquire wanted = in_current_context(call, Kind::imported, 0);
  if (call.run_request(Kind::other, wanted, real) && pointer != nullptr) {
    const RelaxedCapture relaxed;
    driver::cuMemGetAddressRange_v2(nullptr, &wanted.bytes, *pointer);
    call.acquire(wanted, pointer);
    if constexpr (requires { source.reserved; }) {
      call.share(trace::Relation::imported, Layer::address, *pointer, {source.reserved, sizeof source.reserved});
    }
  }
  return call.result();
};

/// Releasing null is legal for memory and an error for the rest, and lets go of nothing either way.
template <Layer From>
constexpr auto release = [](Call& call, const auto& real, auto key, auto...) {
  return key_of(key) == 0 ? call.run_frequent(Kind::rounding, real)
                          : call.run_release(Kind::rounding, From, key_of(key), real);
};

}  // namespace tallymem::record::cuda
