#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Whether the program had its chance to release the pile: it ended by itself, ended their context, or ran out of room.
bool is_abandoned(const LeftOver& left, const Subject& subject);

/// Allocations that piled up as the program went on, and that it never released.
std::vector<Finding> find_leaks(const Subject& subject);

}  // namespace tallymem::findings
