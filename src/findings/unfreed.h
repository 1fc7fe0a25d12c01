#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

/// Allocations that were left to the end of the process and are no leak.
std::vector<Finding> find_unfreed(const Subject& subject);

}  // namespace tallymem::findings
