// The descriptors through which this process has exported memory.
#pragma once

#include "record/core/lane.h"

namespace tallymem::record::cuda::exports {

/// False for a descriptor too large to be watched.
bool add(int descriptor);

/// Records the release of those that were closed without `close`: by dup2, close_range or a system call.
/// It looks at up to `limit` of them, going on from where it last stopped.
void find_closed(Lane& lane, int limit = 64);

void forget_parent();

}  // namespace tallymem::record::cuda::exports
