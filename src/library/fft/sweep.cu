// Compiled to PTX like moves.cu, once for each precision.
#include <device_launch_parameters.h>

#include "sweep.h"

using namespace tallymem::library;

#ifdef TALLYMEM_IN_DOUBLE
using Real = double;
#define TALLYMEM_NAMED(kernel) tallymem_##kernel##_double
#else
using Real = float;
#define TALLYMEM_NAMED(kernel) tallymem_##kernel##_float
#endif

/// More would leave a thread too few registers for the largest butterfly.
constexpr int blocks_at_once = 2;

extern "C" __global__ void __launch_bounds__(Sweep::most_threads, blocks_at_once)
    TALLYMEM_NAMED(sweep)(const __grid_constant__ Sweep sweep) {
  extern __shared__ Complex<Real> shared[];
  const sweeps::Tile<Real> tile{sweep, blockIdx.x, shared};
#pragma unroll 1
  for (unsigned stage = 0; stage < sweep.stage_count; ++stage) {
    if (stage != 0) __syncthreads();
    tile.run_stage(stage, threadIdx.x, blockDim.x);
  }
}

extern "C" __global__ void TALLYMEM_NAMED(twiddles)(const Twiddles twiddles) {
  sweeps::fill_twiddle<Real>(twiddles, blockIdx.x * plain_threads + threadIdx.x);
}
