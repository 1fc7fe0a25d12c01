#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// Brings the number of holdings down to `most`, as far as that can be done, by summing those of the sites that have
/// very many. No amount changes.
///
/// To forget a holding would make it seem never to be released. So one of each sum keeps its key and stands for all,
/// and it is drawn by size: the site is then exact while none or all are released, and otherwise right on average.
void sum_holdings(State& state, std::size_t most);

}  // namespace tallymem::ledger
