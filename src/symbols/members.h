#pragma once

#include <span>
#include <vector>

#include "symbols/library_types.h"
#include "symbols/location.h"
#include "trace/dictionary.h"

namespace tallymem::symbols {

/// The path from a variable to the pointer in its slot, and on by the steps of a `RootPlace`. It ends at the first
/// container, or where the types tell no more.
std::vector<trace::Keeper> path_within(const Slot& slot, std::span<const std::int32_t> steps, LibraryTypes& library);

}  // namespace tallymem::symbols
