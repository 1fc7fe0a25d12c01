#pragma once

#include "record/cuda/driver.h"

namespace tallymem::record::cuda {

/// What to hand out in place of `found`, the driver's answer to cuGetProcAddress for `name`.
void* hook_for(const char* name, void* found);

}  // namespace tallymem::record::cuda
