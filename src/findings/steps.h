#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Sets the group's pile against the program's steps: the NVTX range that recurs along with it, or else the
/// repetition that most of the sites around it share. Nothing if it was not made step by step.
std::optional<Pace> find_pace(const LeftOverGroup& group, const Subject& subject);

}  // namespace tallymem::findings
