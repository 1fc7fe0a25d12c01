#pragma once

#include <filesystem>

#include "trace/allowance.h"

namespace tallymem::compact {

/// One round of bringing a run well below its limit while it goes on: removes processes that have ended and tell
/// nothing, and folds the oldest events of those that have the most. Tells whether that freed much.
///
/// What replaces a file is in place before that goes, so a kill at any moment loses nothing.
bool make_room(const std::filesystem::path& folder, trace::Allowance& allowance);

}  // namespace tallymem::compact
