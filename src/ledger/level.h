#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tallymem::ledger {

/// The height to which the larger of some sizes must be cut, for all to come to no more than `room`.
inline std::uint64_t level_for(std::vector<std::uint64_t> sizes, std::uint64_t room) {
  std::ranges::sort(sizes);
  for (std::size_t left = sizes.size(); const std::uint64_t size : sizes) {
    if (size > room / left) return room / left;
    room -= size;
    --left;
  }
  return sizes.empty() ? 0 : sizes.back();
}

}  // namespace tallymem::ledger
