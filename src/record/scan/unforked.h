// The pointers that a fork would leave behind: those that the kernel keeps, and those in pages that it does not copy.
// The helper reads them.
#pragma once

#include "record/scan/snapshot.h"

namespace tallymem::record::scan {

/// Call before the helper starts, with copies of the program's descriptors, and once it has ended.
void lend_descriptors();
void end_loan_of_descriptors();

/// A pipe or a socket must close when the program closes it, so the snapshot keeps none.
/// False if the process must not be forked.
[[nodiscard]] bool read_and_close_descriptors(Snapshot& snapshot);

/// A mapping keeps its file's lock, which the snapshot must not. So it is advised against a fork, and for one
/// afterwards.
void advise_locked_files(Snapshot& snapshot, int advice);

/// Call while the threads stand still.
void copy_excerpts(Snapshot& snapshot);

void drop_unforked(Snapshot& snapshot);

}  // namespace tallymem::record::scan
