#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

/// Allocations that were piling up when the run was cut off, so that the program may have meant to release them.
std::vector<Finding> find_growth(const Subject& subject);

}  // namespace tallymem::findings
