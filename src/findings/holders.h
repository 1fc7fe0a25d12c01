// Who had the memory when there was too little.
#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

std::vector<Holder> holders_of(const ledger::Failure& failure, const Subject& subject);

/// Adds the finding's largest holders to its evidence.
void tell_of_holders(Finding& finding, const ledger::Failure& failure);

/// Adds what its tensors were for and which variables held the most, as far as that is known.
void tell_of_script(Finding& finding, const ledger::Failure& failure, const Subject& subject);

}  // namespace tallymem::findings
