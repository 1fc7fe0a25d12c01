#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "findings/finding.h"

namespace tallymem::findings {

/// The plain allocations from one stack that the program never released.
struct LeftOver {
  const ledger::Site* site;
  const Origin* origin;
  /// The stack, or the module of one of its frames, may be missing. So they could be an allocator's, or many sites'.
  bool origin_lost;
  trace::Space space;
  std::string_view noun;
  std::string_view release_call;
  ledger::Amount amount;
  /// How many threads made them, and how many variables received them.
  std::int64_t threads;
  std::int64_t variables;
  /// Each has a variable of its own, and those lie side by side.
  bool in_one_array;
  /// When their context ended, if the program went on afterwards.
  std::optional<ledger::Progress> swept_at;
};

/// As they stood before the runtimes tore their contexts down.
std::vector<LeftOver> find_left_over(const Subject& subject);

/// Those of one space, owner and line of source, which several stacks or devices may share.
struct LeftOverGroup {
  /// With its space, amount, owner, origin and callers filled in.
  Finding finding;
  const LeftOver* largest;
  std::vector<Share> stacks;
};

std::vector<LeftOverGroup> group_by_site(std::span<const LeftOver> all);

}  // namespace tallymem::findings
