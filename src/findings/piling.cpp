#include "findings/piling.h"

#include <algorithm>

#include "findings/phrases.h"

namespace tallymem::findings {
namespace {

using ledger::Climb;
using ledger::Progress;

/// The fewest steps of the program that must each have left something behind.
constexpr std::int64_t least_steps = 6;

/// The same, where healthy code often looks alike for a while: see `is_doubtful`.
constexpr std::int64_t least_doubtful_steps = 32;

/// A site that starts within this last part of the program's work may be a closing phase.
constexpr double closing_part = 0.1;

/// A rise of this many steps, over this part of the course, still counts if a closing phase follows it. A cache that is
/// of any use is full by half-way.
constexpr std::int64_t least_steps_before_closing = 100;
constexpr double least_part_before_closing = 2.0 / 3;

/// A course by the clock that is this brief may be all start-up.
constexpr trace::Nanoseconds brief = 100'000'000;

/// By the clock, exiting takes a while in which nothing is allocated.
constexpr trace::Nanoseconds exit_allowance = 5'000'000;

/// Up to this many threads with this many allocations each are workers with their buffers. Some may have ended before
/// others began, but not nearly all.
constexpr std::int64_t most_workers = 256;
constexpr std::int64_t most_buffers_per_worker = 4;
constexpr std::int64_t most_workers_per_lane = 4;

/// In its last quarter, a pile still rises at this share of its rate in the two before. The first is start-up.
constexpr double least_late_rate = 0.5;

/// A site that goes on allocating, for this many times as long as a new height used to take, has levelled off.
constexpr std::int64_t level_after = 8;

/// The course of a program, from a site's first allocation to the end: in launches, because setting up takes time and
/// does little work, or by the clock if there were none since.
struct Course {
  std::uint64_t Progress::* measure;
  Progress first;
  Progress last;

  [[nodiscard]] bool by_launches() const { return measure == &Progress::launches; }
  [[nodiscard]] double until(const Progress& when) const {
    return static_cast<double>(when.*measure) - static_cast<double>(first.*measure);
  }
};

Course course_of(const LeftOver& left, const ledger::State& state) {
  const Climb& climb = left.site->climb;
  const Progress& first = climb.points.front().when;
  Progress last =
      left.swept_at.value_or(Progress{state.teardown.value_or(state.progress.time), state.progress.launches});
  if (last.time < climb.top.when.time + exit_allowance) last.time = climb.top.when.time;
  // To take all that there is, and only then to launch work, is to set up an arena.
  const bool came_before_work = climb.top.when.launches == first.launches && last.launches > first.launches;
  if (ended_in_failure(left, state) && !came_before_work) last = climb.top.when;
  return {last.launches > first.launches ? &Progress::launches : &Progress::time, first, last};
}

/// The highest count once `part` of the course was run.
double height_at(const Climb& climb, const Course& course, double part) {
  const double limit = part * course.until(course.last);
  std::int64_t height = 0;
  for (const Climb::Point& point : climb.points) {
    if (course.until(point.when) <= limit) height = point.count;
  }
  return static_cast<double>(course.until(climb.top.when) <= limit ? climb.top.count : height);
}

bool rises_to_the_end(const Climb& climb, const Course& course) {
  const double second = height_at(climb, course, 0.5) - height_at(climb, course, 0.25);
  const double third = height_at(climb, course, 0.75) - height_at(climb, course, 0.5);
  const double last = height_at(climb, course, 1) - height_at(climb, course, 0.75);
  return second > 0 && third > 0 && last >= least_late_rate * (second + third) / 2;
}

bool has_levelled_off(const Climb& climb) {
  return (climb.made - climb.made_at_top) * climb.top.count > level_after * climb.made_at_top;
}

bool has_few_for_each_thread(const LeftOver& left) {
  return left.threads > 1 && left.threads <= most_workers &&
         left.amount.count <= most_buffers_per_worker * left.threads;
}

/// By the clock. That may be start-up, or a loop that only queued its work.
bool was_over_early(const Climb& climb, const Course& course) {
  const Course by_clock{&Progress::time, course.first, course.last};
  return by_clock.until(climb.top.when) + brief < by_clock.until(course.last) / 2;
}

bool is_doubtful(const LeftOver& left, const Course& course) {
  const bool each_has_a_variable = 2 * left.variables > left.amount.count;
  const bool may_be_a_library_cache = !left.origin->library.empty();
  const double length = course.until(course.last);
  const bool is_short =
      length < (course.by_launches() ? closing_part * static_cast<double>(course.last.launches) : brief);
  return each_has_a_variable || may_be_a_library_cache || left.origin->interpreted || is_short ||
         was_over_early(left.site->climb, course) || has_few_for_each_thread(left);
}

std::string describe_climb(const LeftOverGroup& group, const ledger::State& state) {
  const LeftOver& left = *group.largest;
  const Climb& climb = left.site->climb;
  const Course course = course_of(left, state);
  const double took = static_cast<double>(climb.top.when.time - course.first.time) / 1e9;
  const std::string seconds = took < 0.001 ? "less than 1 ms" : seconds_text(took);
  const std::string launches =
      course.by_launches() ? " and " + counted(climb.top.when.launches - course.first.launches, "launch") : "";
  const char* until = ended_in_failure(left, state)      ? "until a request for one more failed"
                      : !rises_to_the_end(climb, course) ? "until the program's closing phase"
                      : left.swept_at                    ? "and was still rising when their context ended"
                                                         : "and was still rising at the end";
  return fmt::format(
      "{} number rose to {} over {}{}, {}.",
      group.stacks.size() == 1 ? "Their" : fmt::format("In the largest of {} piles, their", group.stacks.size()),
      climb.top.count, seconds, launches, until);
}

}  // namespace

bool ended_in_failure(const LeftOver& left, const ledger::State& state) {
  return std::ranges::any_of(state.failures, [&](const ledger::Failure& failure) {
    return failure.is_request && failure.stack == left.site->stack && failure.time > left.site->climb.top.when.time &&
           left.site->climb.made == left.site->climb.made_at_top;
  });
}

bool piles_up(const LeftOver& left, const Subject& subject) {
  const ledger::State& state = subject.state;
  const Climb& climb = left.site->climb;
  const bool mostly_released = 2 * left.amount.count < climb.top.count;
  const bool per_worker =
      has_few_for_each_thread(left) && left.threads <= most_workers_per_lane * std::ssize(state.lanes);
  if (!state.complete || left.origin_lost || left.origin->by_allocator || left.in_one_array || mostly_released ||
      per_worker || has_levelled_off(climb)) {
    return false;
  }

  const Course course = course_of(left, state);
  // After the program's launches, a brief rise is a closing phase however high it goes.
  if (!course.by_launches() && course.first.launches != 0 && course.until(course.last) < brief) return false;
  // A server that has loaded its data, and waits, looks like this until it is given work.
  if (subject.cut_off && !left.swept_at && was_over_early(climb, course)) return false;
  const std::int64_t steps = std::min(course.by_launches() ? climb.steps : climb.top.count, left.amount.count);
  if (steps < (is_doubtful(left, course) ? least_doubtful_steps : least_steps)) return false;
  return rises_to_the_end(climb, course) ||
         (course.by_launches() && steps >= least_steps_before_closing &&
          course.until(climb.top.when) >= least_part_before_closing * course.until(course.last) &&
          rises_to_the_end(climb, {course.measure, course.first, climb.top.when}));
}

std::vector<Finding> describe_piles(std::span<const LeftOver> piles, const Subject& subject, const std::string& kind,
                                    std::string_view fate) {
  std::vector<Finding> findings;
  for (LeftOverGroup& group : group_by_site(piles)) {
    auto& [finding, largest, stacks] = group;
    const std::string& library = finding.origin.library;
    finding.kind = kind;
    finding.severity = Severity::problem;
    finding.summary =
        fmt::format("{} in {}{}, {}", size_text(finding.amount.bytes), counted(finding.amount.count, largest->noun),
                    library.empty() ? "" : " by " + library, fate);
    finding.evidence = {
        describe_climb(group, subject.state),
        fmt::format("Each came from {} and holds {} on average.", subject.dictionary.name(largest->site->call),
                    size_text(finding.amount.bytes / finding.amount.count))};
    finding.remedy = library.empty()
                         ? fmt::format("Release each with {} when it is done with, or allocate once and reuse it.",
                                       largest->release_call)
                         : fmt::format("Destroy the {} objects that are made here, or make one and reuse it.", library);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
