#pragma once

#include <cstdint>
#include <vector>

#include "trace/format.h"

namespace tallymem::ledger {

/// How far a process has got, by the clock and by the work that it has done.
struct Progress {
  trace::Nanoseconds time = 0;
  std::uint64_t launches = 0;
  friend bool operator==(const Progress&, const Progress&) = default;
};

/// When a site's live count reached each new height, in bounded space.
struct Climb {
  struct Point {
    Progress when;
    std::int64_t count = 0;
    friend bool operator==(const Point&, const Point&) = default;
  };
  static constexpr std::size_t max_points = 64;

  /// The first height, and then one in every `stride`.
  std::vector<Point> points;
  std::int64_t stride = 1;
  Point top;
  /// How many of the heights came after a launch that the one before had not seen.
  std::int64_t steps = 0;
  /// How many the site has made in all, and had made when it reached the top.
  std::int64_t made = 0;
  std::int64_t made_at_top = 0;

  /// Call for each one that the site makes, with the live count after it.
  void add(Progress when, std::int64_t count) {
    ++made;
    if (count <= top.count) return;
    made_at_top = made;
    steps += static_cast<int>(points.empty() || when.launches > top.when.launches);
    top = {when, count};
    if ((count - 1) % stride != 0) return;
    points.push_back(top);
    if (points.size() <= max_points) return;
    stride *= 2;
    std::erase_if(points, [this](const Point& point) { return (point.count - 1) % stride != 0; });
  }

  friend bool operator==(const Climb&, const Climb&) = default;
};

}  // namespace tallymem::ledger
