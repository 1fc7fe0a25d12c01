#include "ledger/course.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace tallymem::ledger {
namespace {

using Point = Course::Point;

/// A course with very many busy sites gets fewer points, and so takes bounded memory.
constexpr std::size_t changes_per_point = 256;

/// Thinning reads all that is kept, so it waits for as much again, and this much more.
constexpr std::size_t least_backlog = 1 << 14;

constexpr trace::Nanoseconds widest_grain = trace::Nanoseconds{1} << 62;

void choose_in_slice(std::span<const Point> points, std::size_t begin, std::size_t end,
                     std::vector<std::size_t>& chosen) {
  const auto best = [&](auto merit) {
    return static_cast<std::size_t>(std::ranges::max_element(&points[begin], points.data() + end, {}, merit) -
                                    points.data());
  };
  const auto last = [&](bool Point::* flag) {
    std::size_t index = end;
    while (index > begin && !(points[index - 1].*flag)) --index;
    return (index > begin ? index : end) - 1;
  };
  std::array kept{best(&Point::height),
                  best([](const Point& point) { return std::pair(point.total, point.fullness()); }),
                  best(&Point::fullness),
                  best([](const Point& point) { return -point.asked; }),
                  last(&Point::is_failure),
                  last(&Point::is_end),
                  end - 1};
  std::ranges::sort(kept);
  std::ranges::unique_copy(kept, std::back_inserter(chosen));
}

}  // namespace

void Course::add(Point point, std::size_t max_points) {
  point.end = changes_.size();
  points_.push_back(point);
  if (points_.size() + changes_.size() > 2 * kept_ + least_backlog) thin_out(max_points);
}

std::vector<std::size_t> Course::choose() const {
  std::vector<std::size_t> chosen;
  if (grain_ == 0) {
    chosen.resize(points_.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }
  for (std::size_t begin = 0, end = 0; begin < points_.size(); begin = end) {
    while (end < points_.size() && (points_[end].time ^ points_[begin].time) < grain_) ++end;
    choose_in_slice(points_, begin, end, chosen);
  }
  return chosen;
}

void Course::keep(std::span<const std::size_t> chosen) {
  std::vector<std::size_t> places;  // by part: one more than where its last sum is
  std::size_t read = 0;
  std::size_t written = 0;
  std::size_t count = 0;
  for (const std::size_t index : chosen) {
    const std::size_t begin = written;
    for (; read < points_[index].end; ++read) {
      const Change change = changes_[read];
      if (change.part >= places.size()) places.resize(change.part + 1);
      std::size_t& place = places[change.part];
      if (place > begin && place <= written && changes_[place - 1].part == change.part) {
        changes_[place - 1].bytes += change.bytes;
        changes_[place - 1].count += change.count;
      } else {
        changes_[written] = change;
        place = ++written;
      }
    }
    const std::span sums = std::span(changes_).subspan(begin, written - begin);
    written -= std::ranges::remove_if(sums, [](const Change& sum) { return sum.bytes == 0 && sum.count == 0; }).size();
    points_[count] = points_[index];
    points_[count++].end = written;
  }
  points_.resize(count);
  changes_.erase(changes_.begin() + static_cast<std::ptrdiff_t>(written),
                 changes_.begin() + static_cast<std::ptrdiff_t>(read));
  kept_ = points_.size() + changes_.size();
}

void Course::thin_out(std::size_t max_points) {
  for (;; grain_ = std::max<trace::Nanoseconds>(2 * grain_, 1)) {
    const std::vector<std::size_t> chosen = choose();
    if (chosen.size() > max_points && grain_ < widest_grain) continue;
    keep(chosen);
    // Below this, a few points that have many parts would cost all the others.
    constexpr std::size_t least_points = 64;
    if (changes_.size() <= max_points * changes_per_point || points_.size() <= least_points) return;
  }
}

void Course::renumber(std::span<const std::uint32_t> parts) {
  changes_.resize(points_.empty() ? 0 : points_.back().end);
  for (Change& change : changes_) change.part = parts[change.part];
  keep(choose());
}

bool Course::is_sound(std::size_t parts, std::size_t censuses) const {
  const auto is_known = [&](const Point& point) {
    return point.end <= changes_.size() && (point.census == no_id || point.census < censuses);
  };
  return grain_ <= widest_grain && (grain_ & (grain_ - 1)) == 0 && kept_ <= points_.size() + changes_.size() &&
         std::ranges::all_of(points_, is_known) && std::ranges::is_sorted(points_, {}, &Point::end) &&
         std::ranges::is_sorted(points_, {}, &Point::time) &&
         std::ranges::all_of(changes_, [&](const Change& change) { return change.part < parts; });
}

std::vector<Bytes> Course::peaks() const {
  std::vector<Bytes> now;
  std::vector<Bytes> most;
  for (std::size_t point = 0; point < points_.size(); ++point) {
    for (const Change& change : changes_at(point)) {
      now.resize(std::max<std::size_t>(now.size(), change.part + 1));
      now[change.part] += change.bytes;
    }
    most.resize(now.size());
    for (const Change& change : changes_at(point)) most[change.part] = std::max(most[change.part], now[change.part]);
  }
  return most;
}

}  // namespace tallymem::ledger
