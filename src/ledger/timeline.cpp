#include "ledger/timeline.h"

#include <utility>

namespace tallymem::ledger {
namespace {

/// The host may have a million sites. One is followed by itself once it has this part of the most that its book had.
constexpr Bytes book_to_site = 1 << 14;
constexpr Bytes book_to_ripple = 1 << 10;
constexpr trace::Nanoseconds longest_ripple = 1'000'000;

}  // namespace

Timeline::Timeline(Ledger& ledger, std::size_t max_points, Courses so_far)
    : ledger_(ledger),
      max_points_(max_points),
      tracks_(std::move(so_far.tracks)),
      tiny_(std::move(so_far.tiny)),
      censuses_(std::move(so_far.censuses)),
      is_tearing_down_(so_far.is_tearing_down) {
  tracks_.resize(state_.books.size());
  ledger_.keep_journal(&journal_);
}

void Timeline::apply(std::span<const trace::Event> events) {
  for (const trace::Event& event : events) {
    ledger_.apply(event);
    if (tracks_.size() != state_.books.size()) tracks_.resize(state_.books.size());
    if (tiny_.size() != state_.sites.size()) tiny_.resize(state_.sites.size());
    if (!std::exchange(is_tearing_down_, state_.teardown.has_value()) && is_tearing_down_) {
      for (Track& track : tracks_) track.course.mark_end();
    }
    for (const Holder& charge : journal_) take(charge);
    journal_.clear();
    if (std::holds_alternative<trace::Region>(event.record)) note_census();
    if (passes_over_ripples_ && is_ripple(event)) continue;
    for (BookId id = 0; id < tracks_.size(); ++id) add_point(id, event);
  }
}

void Timeline::take(const Holder& charge) {
  if (charge.amount == Amount{}) return;
  const Site& site = state_.sites[charge.site];
  Track& track = tracks_[site.book];
  track.has_changed = true;
  Tiny& tiny = tiny_[charge.site];
  if (tiny.is_over) return track.course.change({part_of(charge.site), charge.amount.bytes, charge.amount.count});

  const auto kind = static_cast<std::uint32_t>(site.kind);
  track.course.change({kind, charge.amount.bytes, charge.amount.count});
  tiny.amount += charge.amount;
  tiny.is_over = site.book != state_.host.book || tiny.amount.bytes >= track.highest / book_to_site;
  if (!tiny.is_over) return;
  track.course.change({kind, -tiny.amount.bytes, -tiny.amount.count});
  track.course.change({part_of(charge.site), tiny.amount.bytes, tiny.amount.count});
}

void Timeline::note_census() {
  const std::optional<Residence>& last = state_.host.last;
  if (!last || (!censuses_.empty() && censuses_.back().time == last->time)) return;
  censuses_.push_back({last->time, last->figure, last->allocated, last->rows});
  tracks_[state_.host.book].has_changed = true;
}

bool Timeline::is_ripple(const trace::Event& event) const {
  const auto* acquire = std::get_if<trace::Acquire>(&event.record);
  const auto* release = std::get_if<trace::Release>(&event.record);
  const trace::Type type = acquire != nullptr   ? acquire->head.type
                           : release != nullptr ? release->head.type
                                                : trace::Type{};
  if ((type != trace::Type::block && type != trace::Type::free) || state_.host.book == no_id) return false;
  const Book& book = state_.books[state_.host.book];
  const Track& track = tracks_[state_.host.book];
  const trace::Nanoseconds time = state_.progress.time;
  return time - track.last.time < longest_ripple &&
         std::abs(book.total - track.last.total) < track.highest / book_to_ripple &&
         book.moments[static_cast<std::size_t>(Moment::peak)].time != time;
}

void Timeline::add_point(BookId id, const trace::Event& event) {
  const Book& book = state_.books[id];
  Track& track = tracks_[id];
  const auto* failure = std::get_if<trace::Fail>(&event.record);
  const auto* reading = std::get_if<trace::Measure>(&event.record);
  if (!track.has_changed && failure == nullptr && reading == nullptr) return;

  Course::Point point{.time = state_.progress.time,
                      .figure = book.figure,
                      .total = book.total,
                      .asked = book.asked,
                      .in_blocks = book.in_blocks,
                      .is_failure = failure != nullptr && failure->is_request != 0};
  if (id == state_.host.book) {
    if (!censuses_.empty()) {
      point.census = static_cast<std::uint32_t>(censuses_.size() - 1);
      point.figure = censuses_.back().figure;
    }
    if (state_.host.resident != 0) point.figure = state_.host.resident;
  }
  track.has_changed |= point.figure != track.last.figure;
  // Within a measured call, the books are ahead of the figure until the next reading.
  const bool is_settled = book.open_calls == 0 && book.leaving == 0;
  const bool is_new_height = reading != nullptr && point.figure.value_or(0) > track.highest;
  const bool ends_call = reading != nullptr && reading->reading == trace::Reading::after_call;
  // Another thread may use a framework's pool meanwhile.
  const bool is_pools_height = book.in_blocks > track.most_in_blocks && point.total == track.last.total;
  if (!point.is_failure && !(track.has_changed && (is_settled || ends_call || is_new_height || is_pools_height)))
    return;
  track.has_changed = false;
  track.most_in_blocks = std::max(track.most_in_blocks, book.in_blocks);
  track.highest = std::max({track.highest, point.total, point.figure.value_or(0)});
  track.last = point;
  track.course.add(point, max_points_);
}

Courses Timeline::take_courses() && {
  Courses courses{std::move(tracks_), std::move(tiny_), {}, is_tearing_down_};
  std::vector<std::uint32_t> numbers(censuses_.size(), no_id);
  if (!numbers.empty()) numbers.back() = 0;
  for (Track& track : courses.tracks) {
    track.course.thin_out(max_points_);
    for (const Course::Point& point : track.course.points()) {
      if (point.census != no_id) numbers[point.census] = 0;
    }
  }
  for (std::size_t census = 0; census < numbers.size(); ++census) {
    if (numbers[census] == no_id) continue;
    numbers[census] = static_cast<std::uint32_t>(courses.censuses.size());
    courses.censuses.push_back(std::move(censuses_[census]));
  }
  for (Track& track : courses.tracks) track.course.renumber_censuses(numbers);
  return courses;
}

Course Timeline::course_of(BookId book) const {
  Course course = tracks_[book].course;
  course.thin_out(max_points_);
  return course;
}

}  // namespace tallymem::ledger
