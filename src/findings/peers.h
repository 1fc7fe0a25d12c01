#pragma once

#include <span>

#include "findings/footprint.h"

namespace tallymem::findings {

/// The `referenced` findings for memory that its owner released while another process kept it. Each has the owner as
/// its one process.
std::vector<Finding> find_kept_by_peers(std::span<const Footprint> processes);

}  // namespace tallymem::findings
