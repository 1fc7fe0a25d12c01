#pragma once

#include "findings/rules.h"

namespace tallymem::findings {

/// Goes over the piles of tensors, and those made by Python or Julia: drops what such programs do in the ordinary way,
/// makes one finding of those that one variable keeps, and names that variable there and beside a failed request.
void refine_script_piles(Findings& findings, const Subject& subject);

}  // namespace tallymem::findings
