// Memory that the driver takes outside every hooked call: for a tool such as CUPTI, which has a private way in, for a
// function that has no row in the table, or on a thread of its own.
#pragma once

#include "record/stack/stacks.h"

namespace tallymem::record::cuda {

/// Makes one `ioctl` for the driver, and records any change in the driver's figure. It asks the driver nothing.
int measure_internal(int descriptor, unsigned long request, void* argument, const HookFrame* frame);

}  // namespace tallymem::record::cuda
