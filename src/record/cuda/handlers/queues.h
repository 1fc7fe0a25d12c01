// Handlers for calls that put work on the device or wait for it.
#pragma once

#include "record/cuda/pools.h"

namespace tallymem::record::cuda {

template <std::size_t Kernel>
constexpr auto launch_kernel = [](Call& call, const auto& real, auto... arguments) {
  count_launch();
  call.ask(key_of(std::get<Kernel>(std::tuple(arguments...))));
  return call.run_frequent(Kind::module, real);
};

/// An object whose work is waited for is not idle, and a pool has its chance to shrink only at a wait.
constexpr auto wait = [](Call& call, const auto& real, auto...) {
  const trace::Nanoseconds began = now();
  if (call.run_frequent(Kind::other, real) != CUDA_SUCCESS) return call.result();
  if (const trace::Nanoseconds took = now() - began; pools::take_freeing_stream() || took >= trace::long_wait) {
    call.mark(trace::Milestone::waited, took);
  }
  return CUDA_SUCCESS;
};

/// Whether memory is still used after its handle's release tells what that release meant.
inline constinit std::atomic<bool> handle_was_released{false};

constexpr auto copy_to_device = [](Call& call, const auto& real, auto, auto source, std::size_t bytes, auto...) {
  call.lane().variables.copied(key_of(source), bytes);
  if (handle_was_released.load(std::memory_order_relaxed) && handle_was_released.exchange(false)) {
    call.mark(trace::Milestone::copied, 0);
  }
  return call.run_unwatched(real);
};

}  // namespace tallymem::record::cuda
