// Telling a pile that keeps rising from start-up, workers' buffers and caches.
#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Whether holdings that were never released kept piling up as the program went on.
bool piles_up(const LeftOver& left, const Subject& subject);

/// Whether a site's count or bytes kept rising to the end of the program, which then released them or only ever held a
/// few, each larger than the last. This is also what is asked of one whose release may be missing.
bool rose_until_released(const LeftOver& left, const Subject& subject);

/// Whether its count stays low while its bytes rise.
bool is_regrown(const ledger::Site& site);

/// The request from the same stack that failed once the pile had reached its top, or null.
const ledger::Failure* failure_at_top(const LeftOver& left, const ledger::State& state);

/// Whether the program had its chance to release the pile: it ended by itself, ended their context, or ran out of room.
bool is_abandoned(const LeftOver& left, const Subject& subject);

/// A sentence on how the largest pile of the group rose.
std::string describe_climb(const LeftOverGroup& group, const Subject& subject);

}  // namespace tallymem::findings
