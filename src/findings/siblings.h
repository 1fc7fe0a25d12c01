// One statement may allocate from several stacks: a container that makes room builds that element from one of its own.
#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Adds to `piles` those of `others` that are a smaller part of one of them, and lists each in that one's `siblings`.
void add_siblings(std::vector<LeftOver>& piles, std::span<const LeftOver> others);

}  // namespace tallymem::findings
