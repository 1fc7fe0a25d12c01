// The descriptors through which this process has exported memory.
#pragma once

namespace tallymem::record::cuda::exports {

/// False for a descriptor too large to be watched.
bool add(int descriptor);

void forget_parent();

}  // namespace tallymem::record::cuda::exports
