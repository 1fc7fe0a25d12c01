#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Whether the process was killed for the memory that its job used.
bool was_killed_for_memory(const Subject& subject);

bool was_still_rising(const LeftOver& left, const Subject& subject);

/// A sentence on why what a stack left on the host is not called a leak.
std::string describe_remainder(const LeftOver& left, const Subject& subject);

}  // namespace tallymem::findings
