#pragma once

#include "ledger/timeline.h"
#include "report/history.h"

namespace tallymem::report {

using PoolMaps = std::map<ledger::BookId, std::vector<ledger::PoolMap>>;

/// Empty maps for the moments at which each book's pools are worth one: its landmarks, and others spread over time.
PoolMaps plan_maps(const ledger::State& state, const ledger::Timeline& timeline, std::size_t count);

/// `found` is what the rules found in this process, with their sites.
History describe_history(const ledger::Timeline& timeline, PoolMaps maps, const findings::Subject& subject,
                         std::span<const findings::Finding> found, const Detail& detail);

}  // namespace tallymem::report
