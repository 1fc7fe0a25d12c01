// The pointers that a fork would leave behind: those that the kernel keeps, and those in pages that it does not copy.
// The helper reads them.
#pragma once

#include "record/scan/snapshot.h"

namespace tallymem::record::scan {

/// A pipe or a socket must close when the program closes it, so the snapshot keeps none.
void read_and_close_descriptors(Snapshot& snapshot);

/// Call while the threads stand still.
void copy_excerpts(Snapshot& snapshot);

void drop_unforked(Snapshot& snapshot);

}  // namespace tallymem::record::scan
