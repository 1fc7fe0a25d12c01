#pragma once

#include <cstdint>

#include "record/cuda/driver.h"

namespace tallymem::record::cuda {

/// The bytes of an array's elements. The driver does not say what its layout adds; that is measured as rounding.
std::uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels);

}  // namespace tallymem::record::cuda
