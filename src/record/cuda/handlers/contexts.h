// Handlers for making and ending contexts. A context's key is its id.
#pragma once

#include <bit>

#include "record/cuda/call.h"

namespace tallymem::record::cuda {

inline void record_context(Call& call, Place place) {
  call.set_place(place);
  meter::identify(place.device);
  reset_stack_limit(place.context);
  call.acquire({.key = key_of(place.context),
                .context = place.context,
                .device = place.device,
                .layer = Layer::context,
                .kind = Kind::context});
}

inline bool primary_is_active(CUdevice ordinal) {
  unsigned flags = 0;
  int active = 0;
  return driver::cuDevicePrimaryCtxGetState(ordinal, &flags, &active) == CUDA_SUCCESS && active != 0;
}

constexpr auto create_context = [](Call& call, const auto& real, CUcontext* context, auto... rest) {
  const trace::DeviceId device = meter::use(last_of(rest...));
  call.set_place({device});
  if (call.run_request(Kind::context, {.device = device}, real) && device != trace::DeviceId::none) {
    record_context(call, add_context(*context, device));
  }
  return call.result();
};

/// For a call that makes the device's primary context unless it exists.
template <class Real>
CUresult run_on_primary_context(Call& call, const Real& real, CUdevice ordinal) {
  const trace::DeviceId device = meter::use(ordinal);
  if (device == trace::DeviceId::none) return call.run_frequent(Kind::context, real);
  call.set_place(primary_place(device));
  const bool existed = primary_is_active(ordinal);
  if (call.run_request(Kind::context, {.device = device}, real) && !existed && primary_is_active(ordinal)) {
    record_context(call, primary_place(device));
  }
  return call.result();
}

constexpr auto retain_primary_context = [](Call& call, const auto& real, CUcontext*, CUdevice ordinal) {
  return run_on_primary_context(call, real, ordinal);
};

constexpr auto create_green_context = [](Call& call, const auto& real, auto*, auto, CUdevice ordinal, unsigned) {
  return run_on_primary_context(call, real, ordinal);
};

inline meter::Devices active_primaries() {
  meter::Devices active = 0;
  for (meter::Devices left = meter::in_use; left != 0; left &= left - 1) {
    if (primary_is_active(std::countr_zero(left))) active |= meter::Devices{1} << std::countr_zero(left);
  }
  return active;
}

/// It may be the last user of its device's primary context.
constexpr auto destroy_green_context = [](Call& call, const auto& real, CUgreenCtx) {
  const meter::Devices before = active_primaries();
  if (call.run(Kind::context, real) != CUDA_SUCCESS) return call.result();
  if (const meter::Devices ended = before & ~active_primaries(); ended != 0) {
    call.set_place(primary_place(meter::use(std::countr_zero(ended))));
    call.release(Layer::context, key_of(call.place().context));
  }
  return CUDA_SUCCESS;
};

/// Only the driver knows whether a release is the last.
constexpr auto end_primary_context = [](Call& call, const auto& real, CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= meter::max_devices || !primary_is_active(ordinal)) return call.run(Kind::context, real);
  call.set_place(primary_place(meter::use(ordinal)));
  const CUresult result = call.run_release(Kind::context, Layer::context, key_of(call.place().context), real);
  if (result == CUDA_SUCCESS && primary_is_active(ordinal)) call.cancel_release();
  return result;
};

template <class Real, class Survived>
CUresult end_made_context(Call& call, const Real& real, CUcontext context, Survived survived) {
  const Place place = find_context(context);
  if (place.device == trace::DeviceId::none) return call.run(Kind::context, real);
  call.set_place(place);
  if (call.run_release(Kind::context, Layer::context, key_of(place.context), real) != CUDA_SUCCESS)
    return call.result();
  if (survived()) {
    call.cancel_release();
  } else {
    remove_context(place);
  }
  return CUDA_SUCCESS;
}

constexpr auto destroy_context = [](Call& call, const auto& real, CUcontext context) {
  return end_made_context(call, real, context, [] { return false; });
};

/// The context must be current, and stays so unless this was its last user.
constexpr auto detach_context = [](Call& call, const auto& real, CUcontext context) {
  return end_made_context(call, real, context, [context] {
    CUcontext current = nullptr;
    CUdevice ordinal = 0;
    return driver::cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context &&
           driver::cuCtxGetDevice(&ordinal) == CUDA_SUCCESS;
  });
};

}  // namespace tallymem::record::cuda
