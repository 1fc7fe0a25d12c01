#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ledger/ids.h"

namespace tallymem::ledger {

template <class T>
struct Fields;

/// How one book went over time. Each point is a moment that the book really had, so its parts add up to its total.
class Course {
 public:
  struct Change {
    std::uint32_t part = 0;
    Bytes bytes = 0;
    std::int64_t count = 0;
  };

  struct Point {
    trace::Nanoseconds time = 0;
    std::optional<Bytes> figure;
    Bytes total = 0;
    /// The part of the total that is in allocations.
    Bytes asked = 0;
    /// The part of that in a pool's blocks. A new segment is asked for a moment before its first block.
    Bytes in_blocks = 0;
    /// The latest census, on the host.
    std::uint32_t census = no_id;
    bool is_failure = false;
    /// The last before the contexts were torn down.
    bool is_end = false;
    /// Of its changes, among those of all points.
    std::size_t end = 0;

    [[nodiscard]] auto fullness() const { return std::pair(asked, in_blocks); }
    [[nodiscard]] auto height() const { return std::pair(figure.value_or(total), fullness()); }
  };

  void change(const Change& change) { changes_.push_back(change); }

  /// Takes the changes since the last point. Now and then it thins out to `max_points`.
  void add(Point point, std::size_t max_points);

  void mark_end() {
    if (!points_.empty()) points_.back().is_end = true;
  }

  /// Cuts time into equal slices, as few as need be, and keeps of each the points with the highest figure, total and
  /// allocations, that with the fewest allocations, and the last; and the last failure and end.
  void thin_out(std::size_t max_points);

  /// Part `n` becomes `parts[n]`.
  void renumber(std::span<const std::uint32_t> parts);

  /// Census `n` becomes `censuses[n]`.
  void renumber_censuses(std::span<const std::uint32_t> censuses) {
    for (Point& point : points_) point.census = point.census != no_id ? censuses[point.census] : no_id;
  }

  /// Whether its points are in order, and it names no part or census beyond those numbers.
  [[nodiscard]] bool is_sound(std::size_t parts, std::size_t censuses) const;

  /// The most bytes that each part has at any point.
  [[nodiscard]] std::vector<Bytes> peaks() const;

  [[nodiscard]] std::span<const Point> points() const { return points_; }

  /// From the point before.
  [[nodiscard]] std::span<const Change> changes_at(std::size_t point) const {
    const std::size_t begin = point == 0 ? 0 : points_[point - 1].end;
    return std::span(changes_).subspan(begin, points_[point].end - begin);
  }

  /// The length of a slice, or 0 if every moment is there.
  [[nodiscard]] trace::Nanoseconds grain() const { return grain_; }

 private:
  friend Fields<Course>;

  [[nodiscard]] std::vector<std::size_t> choose() const;
  void keep(std::span<const std::size_t> chosen);

  std::vector<Point> points_;
  std::vector<Change> changes_;
  trace::Nanoseconds grain_ = 0;
  /// How many points and changes the last thinning left.
  std::size_t kept_ = 0;
};

}  // namespace tallymem::ledger
