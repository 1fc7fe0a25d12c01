// What the rest of the recorder asks of the back end for OpenCL's memory. Its other objects have rows, as a library's.
#pragma once

#include "trace/format.h"

namespace tallymem::record::opencl {

/// Hooks the ICD loader if it has been loaded since the last call. The list of modules must be holding still.
void watch_loader();

/// The one on which memory was last asked for.
trace::DeviceId last_device();

void forget_parent();

}  // namespace tallymem::record::opencl
