// Loads and launches the kernels.
#pragma once

#include "library/context.h"
#include "library/fft/parcel.h"
#include "library/fft/sweep.h"

namespace tallymem::library {

/// Those that move data, of one precision in one context. It needs a Scope.
class Kernels {
 public:
  /// The first in a context loads them, and they stay until it ends.
  Kernels(const Context& context, bool is_double);

  /// They choose the move's tiles.
  void gather(const Move& move, CUstream stream) const;
  void scatter(const Move& move, CUstream stream) const;
  void fold(Fold fold, CUstream stream) const;
  void copy(Parcel parcel, CUstream stream) const;

 private:
  CUfunction gather_, scatter_, gather_step_, scatter_step_, fold_, parcel_;
};

/// Those that transform, likewise. They are apart because the driver takes longer to compile them.
class SweepKernels {
 public:
  SweepKernels(const Context& context, bool is_double);

  /// For a tile, which leaves room for others on its multiprocessor.
  static std::size_t most_shared_bytes(const Context& context);

  void fill(Twiddles twiddles, CUstream stream) const;
  void sweep(Sweep sweep, CUstream stream) const;

 private:
  CUfunction fill_, sweep_;
  std::size_t element_bytes_;
};

}  // namespace tallymem::library
