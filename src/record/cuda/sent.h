// Notices the addresses that go to a device, where a scan cannot look: in copies, and as the arguments of kernels.
#pragma once

#include "record/cuda/driver.h"
#include "record/scan/inventory.h"

namespace tallymem::record::cuda::sent {

// Call these only while `scan::devices::has_unsent()`, and once the driver has accepted the call.

/// `source` may be no memory of the host's.
void in_copy(std::uintptr_t source, std::uint64_t bytes);

/// Each row has `bytes`.
void in_rows(std::uintptr_t source, std::uint64_t bytes, std::uint64_t rows, std::uint64_t pitch);

void in_launch(CUfunction kernel, void* const* arguments, void* const* extra);

/// Call when a kernel's handle may come to mean another.
void forget_kernels();

void forget_parent();

}  // namespace tallymem::record::cuda::sent
