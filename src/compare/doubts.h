#pragma once

#include "compare/comparison.h"

namespace tallymem::compare {

/// Of sides whose processes have been paired.
std::vector<Doubt> doubts_about(const Comparison& comparison);

}  // namespace tallymem::compare
