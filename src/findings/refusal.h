// What came of a request that failed for want of memory. `out-of-memory` and `idle` must agree on it.
#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

/// Why the failure did the program no harm, or nothing if it did.
std::optional<std::string> why_harmless(const ledger::Failure& failure, const Subject& subject);

inline bool is_out_of_memory(const ledger::Failure& failure) {
  return failure.is_request && failure.reason == trace::Reason::exhausted;
}

}  // namespace tallymem::findings
