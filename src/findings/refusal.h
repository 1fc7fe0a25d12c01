// What came of a request that failed for want of memory. `out-of-memory` and `idle` must agree on it.
#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

class Refusals {
 public:
  explicit Refusals(const Subject& subject);

  /// Why the failure did the program no harm, or nothing if it did.
  [[nodiscard]] std::optional<std::string> why_harmless(const ledger::Failure& failure) const;

 private:
  const Subject& subject_;
  std::set<const ledger::Failure*> ends_of_piles_;
};

inline bool is_out_of_memory(const ledger::Failure& failure) {
  return failure.is_request && failure.reason == trace::Reason::exhausted && !failure.is_superseded;
}

}  // namespace tallymem::findings
