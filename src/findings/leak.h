#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Whether allocations that were never released kept piling up for as long as the program went on.
bool is_leak(const LeftOver& left, const ledger::State& state);

std::vector<Finding> find_leaks(const Subject& subject);

}  // namespace tallymem::findings
