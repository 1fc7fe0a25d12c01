#pragma once

#include <vector>

#include "trace/format.h"

namespace tallymem::trace {

/// How far a lane has been read: all chunks before one, and so many events of that.
struct LanePosition {
  std::uint64_t lane = 0;
  std::uint32_t sequence = 0;
  std::uint64_t events = 0;
  friend bool operator==(const LanePosition&, const LanePosition&) = default;
};

/// Where a reader of an image stands. Unlike a time, it loses no event that was published late.
struct Position {
  /// In the order in which events number them.
  std::vector<LanePosition> lanes;
  Nanoseconds time = 0;
  bool has_gaps = false;
  bool is_damaged = false;
  friend bool operator==(const Position&, const Position&) = default;
};

}  // namespace tallymem::trace
