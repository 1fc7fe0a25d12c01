#pragma once

#include <cstdint>
#include <span>

namespace tallymem::record::host {

enum class OtherThreads : std::uint8_t {
  parked,   // each, if there is any, is ending or waits with no time limit for another to wake it
  may_run,  // or there are too many to tell quickly
  unknown,  // /proc cannot be opened
};

/// `room` is aligned for any word.
OtherThreads other_threads(std::span<char> room);

}  // namespace tallymem::record::host
