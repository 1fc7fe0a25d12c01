#pragma once

#include "compare/threshold.h"

namespace tallymem::compare {

/// One screen, unless `all` is set.
std::string to_text(const Comparison& comparison, bool all);

/// "device memory rose by 64 MiB (12%) in rank 2, which is above device=5%".
std::string to_text(const Breach& breach);

/// `verdict` is null if there was no threshold.
std::string to_json(const Comparison& comparison, const Verdict* verdict);

}  // namespace tallymem::compare
