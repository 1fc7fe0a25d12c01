// Who had the memory when there was too little.
#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

std::vector<Holder> holders_of(const ledger::Failure& failure, const Subject& subject);

/// Adds the finding's largest holders to its evidence.
void tell_of_holders(Finding& finding, const ledger::Failure& failure);

}  // namespace tallymem::findings
