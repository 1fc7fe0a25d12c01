// One site often serves a whole program, as an allocation wrapper does. These tell its callers apart.
#pragma once

#include <span>
#include <vector>

#include "findings/origin.h"
#include "ledger/state.h"

namespace tallymem::findings {

/// What one stack holds of a site.
struct Share {
  const Origin* origin;
  ledger::Amount amount;
};

struct Caller {
  ledger::Amount amount;
  /// A few of the user's own frames, outwards from the first in which the site's stacks differ.
  std::vector<trace::SourceFrame> frames;
};

/// The largest callers, largest first. None if the site was reached in one way only.
std::vector<Caller> split_by_caller(std::span<const Share> shares);

}  // namespace tallymem::findings
