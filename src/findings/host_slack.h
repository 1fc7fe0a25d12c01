#pragma once

#include "findings/finding.h"
#include "ledger/balance.h"

namespace tallymem::findings {

/// What one call would give back to the system.
struct Reclaimable {
  std::string call;
  Bytes bytes = 0;
  bool may_be_more = false;
};

/// For a balance of the host that has a census.
std::vector<Reclaimable> find_reclaimable(const ledger::Balance& balance, const Subject& subject);

/// "the main arena", "thread arena 2", as they come in the census.
std::vector<std::string> arena_names(const ledger::Residence& residence, trace::Heap heap);

}  // namespace tallymem::findings
