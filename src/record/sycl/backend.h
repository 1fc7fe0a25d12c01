// Follows the buffers of Intel's SYCL runtime, which may lie on the heap, in OpenCL buffers or in both, and which it
// keeps until their work is done.
#pragma once

namespace tallymem::record::sycl {

/// Hooks the runtime if it has been loaded since the last call. The loader's list of modules must be holding still.
void watch_runtime();

}  // namespace tallymem::record::sycl
