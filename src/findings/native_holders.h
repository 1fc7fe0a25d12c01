#pragma once

#include "findings/rules.h"

namespace tallymem::findings {

/// Names the variable that holds what has grown or is left, in compiled code.
void name_native_holders(Findings& findings, const Subject& subject);

}  // namespace tallymem::findings
