#include "findings/leak.h"

#include <algorithm>

#include "findings/phrases.h"

namespace tallymem::findings {
namespace {

using ledger::Climb;
using ledger::Progress;

/// The fewest steps of the program that must each have left something behind.
constexpr std::int64_t least_steps = 6;

/// The same, where healthy code often looks alike for a while: see `steps_needed`.
constexpr std::int64_t least_doubtful_steps = 32;

/// A site that starts within this last part of the program's work may be a closing phase.
constexpr double closing_part = 0.1;

/// A program that launches nothing is followed by the clock, and one this brief may be all start-up.
constexpr trace::Nanoseconds brief = 100'000'000;

/// By the clock, exiting takes a while in which nothing is allocated.
constexpr trace::Nanoseconds exit_allowance = 5'000'000;

/// Up to this many threads with this many allocations each are workers with their buffers.
constexpr std::int64_t most_workers = 256;
constexpr std::int64_t most_buffers_per_worker = 4;

/// In its last quarter, a leak still rises at this share of its rate in the two before. The first is start-up.
constexpr double least_late_rate = 0.5;

/// The course of a program, from a site's first allocation to the end: in launches, because setting up takes time and
/// does little work, or by the clock if there were none.
struct Course {
  std::uint64_t Progress::*measure;
  double start;
  double end;

  [[nodiscard]] bool by_launches() const { return measure == &Progress::launches; }
};

Course course_of(const Climb& climb, const ledger::State& state) {
  const Progress& first = climb.points.front().when;
  if (state.progress.launches != 0) {
    return {&Progress::launches, static_cast<double>(first.launches), static_cast<double>(state.progress.launches)};
  }
  const trace::Nanoseconds end = state.teardown.value_or(state.progress.time);
  return {&Progress::time, static_cast<double>(first.time),
          static_cast<double>(end < climb.top.when.time + exit_allowance ? climb.top.when.time : end)};
}

/// The highest count once `part` of the course was run.
double height_at(const Climb& climb, const Course& course, double part) {
  const double limit = course.start + part * (course.end - course.start);
  std::int64_t height = 0;
  for (const Climb::Point& point : climb.points) {
    if (static_cast<double>(point.when.*course.measure) <= limit) height = point.count;
  }
  return static_cast<double>(static_cast<double>(climb.top.when.*course.measure) <= limit ? climb.top.count : height);
}

std::int64_t steps_needed(const LeftOver& left, const Course& course) {
  const bool fills_a_table = 2 * left.variables > left.amount.count;
  const bool may_be_a_library_cache = !left.origin->library.empty();
  const bool is_short = course.end - course.start < (course.by_launches() ? closing_part * course.end : brief);
  return fills_a_table || may_be_a_library_cache || left.origin->interpreted || is_short ? least_doubtful_steps
                                                                                         : least_steps;
}

bool is_per_worker(const LeftOver& left) {
  return left.threads > 1 && left.threads <= most_workers &&
         left.amount.count <= most_buffers_per_worker * left.threads;
}

std::string describe_climb(const Climb& climb, const ledger::State& state) {
  const Progress& first = climb.points.front().when;
  const std::string seconds = seconds_text(static_cast<double>(climb.top.when.time - first.time) / 1e9);
  const std::string launches =
      state.progress.launches == 0 ? "" : " and " + counted(climb.top.when.launches - first.launches, "launch");
  return fmt::format("Their number rose to {} over {}{}, and was still rising at the end.", climb.top.count, seconds,
                     launches);
}

}  // namespace

bool is_leak(const LeftOver& left, const ledger::State& state) {
  const Climb& climb = left.site->climb;
  const bool mostly_released = 2 * left.amount.count < climb.top.count;
  if (!state.complete || left.origin->by_allocator || mostly_released || is_per_worker(left)) return false;

  const Course course = course_of(climb, state);
  const std::int64_t steps = std::min(course.by_launches() ? climb.steps : climb.top.count, left.amount.count);
  if (steps < steps_needed(left, course)) return false;

  const double second = height_at(climb, course, 0.5) - height_at(climb, course, 0.25);
  const double third = height_at(climb, course, 0.75) - height_at(climb, course, 0.5);
  const double last = height_at(climb, course, 1) - height_at(climb, course, 0.75);
  return second > 0 && third > 0 && last >= least_late_rate * (second + third) / 2;
}

std::vector<Finding> find_leaks(const Subject& subject) {
  std::vector<LeftOver> leaks = find_left_over(subject);
  std::erase_if(leaks, [&](const LeftOver& left) { return !is_leak(left, subject.state); });

  std::vector<Finding> findings;
  for (auto& [finding, largest] : group_by_site(leaks)) {
    const std::string& library = finding.origin.library;
    finding.kind = "leak";
    finding.severity = Severity::problem;
    finding.summary =
        fmt::format("{} in {}{}, piling up and never released", size_text(finding.amount.bytes),
                    counted(finding.amount.count, largest->noun), library.empty() ? "" : " by " + library);
    finding.evidence = {
        describe_climb(largest->site->climb, subject.state),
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
