#pragma once

#include "element.h"

namespace tallymem::library {

/// A side divided among ranks in their order, as evenly as can be: the first few have one more.
struct Shares {
  std::int64_t total, ranks;

  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t first(std::int64_t rank) const {
    return rank * (total / ranks) + (rank < total % ranks ? rank : total % ranks);
  }
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t count(std::int64_t rank) const {
    return total / ranks + (rank < total % ranks ? 1 : 0);
  }
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t most() const { return count(0); }
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t owner(std::int64_t index) const {
    const std::int64_t fewer = total / ranks;
    const std::int64_t with_more = total % ranks;
    return index < with_more * (fewer + 1) ? index / (fewer + 1) : (index - with_more) / fewer;
  }
};

}  // namespace tallymem::library
