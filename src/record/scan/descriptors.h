// The helper starts with copies of the program's descriptors. It reads what the kernel keeps behind them, and closes
// them, since a pipe or a socket must close when the program closes it.
#pragma once

#include "record/scan/snapshot.h"

namespace tallymem::record::scan {

/// Whether one of the descriptors below `end` serves a file system. To close a file of that, the helper would wait for
/// a thread that waits for it.
[[nodiscard]] bool serves_files(int end);

/// Call before the helper starts, and once it has ended.
void lend_descriptors();
void end_loan_of_descriptors();

/// Keeps only those of epoll, which are read later. False if the process must not be forked.
[[nodiscard]] bool read_and_close_descriptors(Snapshot& snapshot);

/// What epoll and timers keep for the program. Call while the threads stand still.
void read_kernels_words(Snapshot& snapshot);

/// Forks with these flags, and gives the result. A thread that was not stopped may give more to epoll meanwhile, so the
/// child reads those again before it closes them, which the helper then awaits.
long fork_without_descriptors(Snapshot& snapshot, long flags);
void await_childs_closing(bool is_ending);

/// A mapping keeps its file's lock, which the snapshot must not. So it is advised against a fork, and for one
/// afterwards.
void advise_locked_files(Snapshot& snapshot, int advice);

/// Whether the program may have closed this number under a thread that was waiting on it.
bool was_closed_among_threads(int descriptor);

void drop_descriptors(Snapshot& snapshot);

}  // namespace tallymem::record::scan
