// What is said of a pile, whether it is a leak, growth or referenced.
#pragma once

#include "findings/left_over.h"

namespace tallymem::findings {

/// Makes the group's finding a problem, with its pace, its climb, whom to ask and the remedy. `fate` ends the summary.
Finding describe_pile(LeftOverGroup group, const Subject& subject, std::string_view fate);

/// Objects that pile up stand for all that they own, so those parts are taken out.
void drop_parts(std::vector<LeftOver>& piles);

}  // namespace tallymem::findings
