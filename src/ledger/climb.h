#pragma once

#include <algorithm>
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

/// When a quantity, such as a site's live count or its bytes, reached each new height, in bounded space.
struct Climb {
  struct Point {
    Progress when;
    std::int64_t height = 0;
    friend bool operator==(const Point&, const Point&) = default;
  };
  static constexpr std::size_t max_points = 64;

  /// The first height, and then one in every `stride`.
  std::vector<Point> points;
  std::int64_t stride = 1;
  Point top;
  /// How many heights there were, and how many of them came after a launch that the one before had not seen.
  std::int64_t rises = 0;
  std::int64_t steps = 0;
  /// How often the quantity has gone up, and had when it reached the top.
  std::int64_t made = 0;
  std::int64_t made_at_top = 0;

  /// Call whenever it goes up. Tells whether that is a new height.
  bool add(Progress when, std::int64_t height) {
    ++made;
    if (height <= top.height) return false;
    made_at_top = made;
    steps += static_cast<int>(points.empty() || when.launches > top.when.launches);
    top = {when, height};
    if (rises++ % stride == 0) points.push_back(top);
    if (points.size() > max_points) thin_out();
    return true;
  }

  /// All zeros if it has never risen.
  [[nodiscard]] const Point& first() const { return points.empty() ? top : points.front(); }

  /// The height that it is known to have reached by then.
  [[nodiscard]] std::int64_t height_by(trace::Nanoseconds time) const {
    if (top.when.time <= time) return top.height;
    const auto later = std::ranges::upper_bound(points, time, {}, [](const Point& point) { return point.when.time; });
    return later == points.begin() ? 0 : (later - 1)->height;
  }

  friend bool operator==(const Climb&, const Climb&) = default;

 private:
  void thin_out() {
    stride *= 2;
    for (std::size_t index = 0; 2 * index < points.size(); ++index) points[index] = points[2 * index];
    points.resize((points.size() + 1) / 2);
  }
};

}  // namespace tallymem::ledger
