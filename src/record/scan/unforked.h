// The pointers that a fork would leave behind: those that the kernel keeps, and those in pages that it does not copy.
// The helper reads them.
#pragma once

#include "record/scan/snapshot.h"

namespace tallymem::record::scan {

/// False if the process must not be forked.
[[nodiscard]] bool read_descriptors(Snapshot& snapshot);

/// A mapping keeps its file's lock, which the snapshot must not. So it is advised against a fork, and for one
/// afterwards.
void advise_locked_files(Snapshot& snapshot, int advice);

/// Call while the threads stand still.
void copy_excerpts(Snapshot& snapshot);

void drop_unforked(Snapshot& snapshot);

}  // namespace tallymem::record::scan
