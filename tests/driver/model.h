// What the test driver's parts share. It models what the real driver was measured to do: pages, pools that shrink at
// waits, memory that outlives contexts, and captures that a careless query spoils.
#pragma once

#define __CUDA_API_VERSION_INTERNAL  // NOLINT(*-reserved-*)
#include <cuda.h>

#include <cstdint>
#include <mutex>

#include "gpu.h"

struct CUctx_st {
  int device;
  int users;
  std::int64_t bytes;  // goes with it
  std::size_t stack_limit;
  std::uint64_t id;  // never used again, unlike its address
};

namespace test_driver {

extern std::recursive_mutex mutex;
using Lock = std::lock_guard<std::recursive_mutex>;
extern thread_local CUcontext current;
extern CUresult lasting_error;

constexpr std::int64_t round_up(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit * unit; }

void enter_kernel();

/// Changes the process's figure, unless the device has too little.
bool take(int device, std::int64_t bytes);
bool take(CUcontext context, std::int64_t bytes);

/// The first versions of the calls have addresses of 32 bits.
CUdeviceptr new_address(std::size_t bytes, bool is_narrow = false);

/// What a call that allocates nothing does: see `test_driver_take_in_next_call`.
CUresult hidden_work();

/// Spoils a capture if one is under way and this thread is not in the relaxed mode.
CUresult unsafe_during_capture();

void forget_allocations_of(CUcontext context);
bool free_block(CUdeviceptr address);

}  // namespace test_driver
