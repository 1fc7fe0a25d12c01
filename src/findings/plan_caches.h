#pragma once

#include "findings/owner.h"

namespace tallymem::findings {

/// How to empty the cache in which a framework keeps plans that the program never sees, or nothing.
std::string plan_cache_remedy(const Owner& owner, const Subject& subject);

}  // namespace tallymem::findings
