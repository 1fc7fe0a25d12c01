// A container that makes room for more builds that element from a stack of its own, which is a sibling of its usual
// one.
#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Adds to `piles` those of `others` that are the sibling of one, and lists each in that one's `siblings`.
void add_siblings(std::vector<LeftOver>& piles, std::span<const LeftOver> others);

}  // namespace tallymem::findings
