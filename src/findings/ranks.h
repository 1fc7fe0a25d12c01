// Singling out the rank that differs from the others.
#pragma once

#include <span>

#include "findings/footprint.h"

namespace tallymem::findings {

struct OddRank {
  int rank;
  Bytes bytes;
  /// The most in any other.
  Bytes others;
};

/// The one of three or more that has at least half as much again as each of the others.
std::optional<OddRank> find_odd_rank(const std::map<int, Bytes>& by_rank);

/// The rank whose device memory peaked far above the others'.
std::optional<OddRank> find_odd_peak(std::span<const Footprint> processes);

/// Says so if a finding, with these bytes by process, is in only some ranks or stands out in one.
void compare_ranks(Finding& finding, const std::map<std::size_t, Bytes>& found, std::span<const Footprint> processes);

}  // namespace tallymem::findings
