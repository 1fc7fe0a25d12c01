// What `leak` and `growth` have in common: telling a pile that keeps rising from start-up, workers' buffers and caches.
#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Whether allocations that were never released kept piling up as the program went on.
bool piles_up(const LeftOver& left, const Subject& subject);

/// Whether a request from the same stack failed once the pile had reached its top.
bool ended_in_failure(const LeftOver& left, const ledger::State& state);

/// A problem for each site of the piles. `fate` ends its summary.
std::vector<Finding> describe_piles(std::span<const LeftOver> piles, const Subject& subject, const std::string& kind,
                                    std::string_view fate);

}  // namespace tallymem::findings
