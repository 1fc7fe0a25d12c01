// The pointers in pages that a fork does not copy. The helper reads them.
#pragma once

#include "record/scan/snapshot.h"

namespace tallymem::record::scan {

/// Call while the threads stand still.
void copy_excerpts(Snapshot& snapshot);

void drop_unforked(Snapshot& snapshot);

}  // namespace tallymem::record::scan
