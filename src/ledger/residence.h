#pragma once

#include "ledger/host.h"

namespace tallymem::ledger {

/// Sets the census in `state.host.counted` against the holdings as they stand.
///
/// The resident pages of each stretch go first to the large holdings that lie in it, and the rest to what the stretch
/// is. In an arena, what its live blocks do not need is free heap. Anonymous pages that no holding covers are left
/// unexplained.
Residence reconcile(const State& state, const Host::Ranges& pages, const Host::Ranges& large_blocks);

Bytes unexplained_in(const Residence& census);

/// Only the exit's own census stops the program. Any other may have seen blocks that were gone by its end, and missed
/// those that took their place.
Bytes surely_unexplained(const Residence& census, const State& state);

}  // namespace tallymem::ledger
