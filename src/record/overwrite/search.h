#pragma once

#include <cstdint>
#include <span>

#include "record/stack/stacks.h"

namespace tallymem::record {

/// An allocation, in a form that is itself no pointer into it.
struct Hidden {
  std::uint64_t negated_address;
  std::uint64_t bytes;

  [[nodiscard]] bool is_reached_by(std::uint64_t word) const { return word + negated_address < bytes; }
};

struct Sought {
  Hidden allocation;
  bool is_found;
};

/// Looks through the program's memory, and the registers that the hook with this frame has saved, for pointers into
/// the allocations. False if it has not seen everything, because the process is large or has spent enough on searches.
[[nodiscard]] bool search_for_copies(std::span<Sought> sought, const HookFrame* frame);

void forget_parent_searches();

}  // namespace tallymem::record
