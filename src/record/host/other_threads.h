#pragma once

#include <span>

namespace tallymem::record::host {

/// Whether every other thread of this process is ending, or waits with no time limit for another to wake it. False
/// where that cannot be told quickly. `room` is aligned for any word.
bool are_other_threads_parked(std::span<char> room);

}  // namespace tallymem::record::host
