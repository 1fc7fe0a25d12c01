// Memory that graphs allocate. A node fixes an address; the memory exists only from a launch until it is freed, by a
// node or by the program.
#pragma once

#include "record/cuda/call.h"

namespace tallymem::record::cuda::graphs {

/// Remembers the call that made an allocation node, to stand as the site of what the node allocates.
void plan_allocation(Call& call, CUdeviceptr address);

/// Notes what each launch of `executable` will allocate and free.
void read_nodes(Call& call, CUgraphExec executable, CUgraph graph);

void record_launch(Call& call, CUgraphExec executable);

void remove(CUgraphExec executable);

void forget_parent();

}  // namespace tallymem::record::cuda::graphs
