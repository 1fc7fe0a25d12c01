// Compiled to PTX alone, which the library carries and the driver compiles for whatever GPU there is.
#include <device_launch_parameters.h>

#include "parcel.h"

using namespace tallymem::library;

template <class Real, bool Gathers, bool HasStep>
__device__ void move_tile(const Move& move) {
  __shared__ Complex<Real> shared[Move::tile_room];
  const moves::Tile<Real, Gathers, HasStep> tile(move, blockIdx.x, shared);
  Gathers ? tile.on_array(threadIdx.x) : tile.on_panel(threadIdx.x);
  __syncthreads();
  Gathers ? tile.on_panel(threadIdx.x) : tile.on_array(threadIdx.x);
}

#define TALLYMEM_DEFINE(name, Real, gathers, has_step) \
  extern "C" __global__ void name(const Move move) { move_tile<Real, gathers, has_step>(move); }
TALLYMEM_MOVE_KERNELS(TALLYMEM_DEFINE)

__device__ std::int64_t item() { return std::int64_t{blockIdx.x} * plain_threads + threadIdx.x; }

extern "C" __global__ void tallymem_fold_float(const Fold fold) { moves::fold_pair<float>(fold, item()); }
extern "C" __global__ void tallymem_fold_double(const Fold fold) { moves::fold_pair<double>(fold, item()); }
extern "C" __global__ void tallymem_parcel_float(const Parcel parcel) { copy_of_parcel<float>(parcel, item()); }
extern "C" __global__ void tallymem_parcel_double(const Parcel parcel) { copy_of_parcel<double>(parcel, item()); }
