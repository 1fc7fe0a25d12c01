#include "findings/piling.h"

#include <algorithm>

#include "findings/phrases.h"
#include "findings/tensors.h"

namespace tallymem::findings {
namespace {

using ledger::Climb;
using ledger::Kind;
using ledger::Progress;

/// The fewest steps of the program that must each have left something behind.
constexpr std::int64_t least_steps = 6;

/// The same, where healthy code often looks alike for a while: see `is_doubtful`.
constexpr std::int64_t least_doubtful_steps = 32;

/// The same, for what is released at the end, if it takes time and comes to most of what the process has.
constexpr std::int64_t least_large_steps = 16;
constexpr Bytes least_large_growth = 256 << 20;

/// The same, where the pile fills its space: a request for one more has failed, or reservations of this size will have
/// used up a process's addresses within this many more steps.
constexpr std::int64_t least_pressing_steps = 3;
constexpr std::int64_t pressing_reach = 32;

/// What a library leaves behind each of its destroyed objects is no cache if it is this large.
constexpr Bytes least_certain_orphan = 16 << 20;

/// An object may own several allocations from one stack. This many for each is a pile of its own.
constexpr std::int64_t least_for_each_object = 8;

/// If no launches show them, steps that are shorter than this may be the allocations' own time.
constexpr double least_step_by_clock = 4e6;

/// Objects that malloc made one by one are at least this far apart.
constexpr std::int64_t least_heap_stride = 32;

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

Course course_of(const LeftOver& left, const Climb& climb, const Subject& subject) {
  const Progress& first = climb.first().when;
  Progress last = left.swept_at.value_or(subject.end());
  last.time = std::min(last.time, subject.own_end());
  if (last.time < climb.top.when.time + exit_allowance) last.time = climb.top.when.time;
  // To take all that there is, and only then to launch work, is to set up an arena.
  const bool came_before_work = climb.top.when.launches == first.launches && last.launches > first.launches;
  if (failure_at_top(left, subject.state) != nullptr && !came_before_work) last = climb.top.when;
  return {last.launches > first.launches ? &Progress::launches : &Progress::time, first, last};
}

/// The height once `part` of the course was run.
double height_at(const Climb& climb, const Course& course, double part) {
  const double limit = part * course.until(course.last);
  std::int64_t height = 0;
  for (const Climb::Point& point : climb.points) {
    if (course.until(point.when) <= limit) height = point.height;
  }
  return static_cast<double>(course.until(climb.top.when) <= limit ? climb.top.height : height);
}

bool rises_to_the_end(const Climb& climb, const Course& course) {
  const double second = height_at(climb, course, 0.5) - height_at(climb, course, 0.25);
  const double third = height_at(climb, course, 0.75) - height_at(climb, course, 0.5);
  const double last = height_at(climb, course, 1) - height_at(climb, course, 0.75);
  return second > 0 && third > 0 && last >= least_late_rate * (second + third) / 2;
}

bool has_levelled_off(const Climb& climb) {
  return (climb.made - climb.made_at_top) * climb.rises > level_after * climb.made_at_top;
}

bool has_few_for_each_thread(const LeftOver& left) {
  const std::int64_t threads = std::ssize(left.site->makers.threads);
  return threads > 1 && threads <= most_workers && left.site->climb.top.height <= most_buffers_per_worker * threads;
}

bool each_has_a_variable(const LeftOver& left) { return 2 * left.site->makers.variables > left.site->climb.rises; }

/// Each has a variable of its own, and those lie side by side.
bool is_in_one_array(const LeftOver& left) {
  const ledger::Makers& makers = left.site->makers;
  return makers.variables == left.site->climb.rises &&
         makers.highest_variable - makers.lowest_variable < least_heap_stride * (makers.variables - 1);
}

/// No more work followed the last of them than came between two.
bool lasts_to_the_end(const Climb& climb, const Course& course) {
  const Course by_launches{&Progress::launches, course.first, course.last};
  const double until_top = by_launches.until(climb.top.when);
  return (by_launches.until(course.last) - until_top) * static_cast<double>(climb.rises - 1) <= 2 * until_top;
}

/// By the clock. That may be start-up, or a loop that only queued its work.
bool was_over_early(const Climb& climb, const Course& course, const Subject& subject) {
  const Course by_clock{&Progress::time, course.first, course.last};
  return by_clock.until(climb.top.when) + brief <
         (by_clock.until(course.last) - static_cast<double>(subject.exit_time())) / 2;
}

bool is_doubtful(const LeftOver& left, const Course& course, const Subject& subject) {
  const bool is_large_orphan = left.is_orphaned() && left.amount.bytes >= least_certain_orphan * left.amount.count;
  const bool may_be_a_library_cache = !left.origin->library.empty() && !is_large_orphan;
  const double length = course.until(course.last);
  const bool is_short =
      length < (course.by_launches() ? closing_part * static_cast<double>(course.last.launches) : brief);
  return (each_has_a_variable(left) && !is_large_orphan) || may_be_a_library_cache || left.origin->is_scripted() ||
         is_short || was_over_early(left.site->climb, course, subject) || has_few_for_each_thread(left);
}

/// The program's own call of the driver has its site as the first frame. So has none of the runtime's.
bool is_through_runtime(const Origin& origin) {
  const bool is_asked_for = origin.entry.starts_with("cudaLibraryLoad");
  return !is_asked_for && (origin.own.empty() || identity_of(origin.own.front()) != identity_of(origin.stack.front()));
}

/// Whether anything that rises here can be laid at anyone's door.
bool can_be_judged(const LeftOver& left, const Subject& subject) {
  const ledger::State& state = subject.state;
  const ledger::Site& site = *left.site;
  const bool per_worker = has_few_for_each_thread(left) &&
                          std::ssize(site.makers.threads) <= most_workers_per_lane * std::ssize(state.lanes);
  // Runtimes and compilers load code as it is first needed, and keep it.
  const bool is_lazy_code = site.kind == Kind::module && (!left.origin->library.empty() || left.origin->is_scripted() ||
                                                          is_through_runtime(*left.origin));
  const bool goes_with_its_objects =
      site.owner_site != ledger::no_id && !left.is_orphaned() &&
      site.climb.top.height < least_for_each_object * state.sites[site.owner_site].climb.top.height;
  const bool may_be_cached = left.origin->by_allocator && !has_tensors(left.id, subject);
  return left.sight.rise && !left.origin_lost && !may_be_cached && !per_worker && !is_lazy_code &&
         !goes_with_its_objects;
}

bool is_pressing(const LeftOver& left, const Course& course, const Subject& subject) {
  const Climb& climb = left.site->climb;
  if (climb.made != left.amount.count || !lasts_to_the_end(climb, course)) return false;
  if (left.space == trace::Space::address_space) {
    const Bytes each = quotient(left.amount.bytes, left.amount.count);
    return climb.made >= least_pressing_steps &&
           each >= quotient(static_cast<Bytes>(trace::address_space_bytes), pressing_reach + climb.made);
  }
  return failure_at_top(left, subject.state) != nullptr && climb.steps >= least_pressing_steps &&
         !each_has_a_variable(left);
}

bool keeps_rising(const LeftOver& left, const Climb& climb, const Course& course, std::int64_t steps,
                  const Subject& subject) {
  if (has_levelled_off(climb)) return false;
  // An array that is filled at the start is set-up, however little work follows.
  if (is_in_one_array(left) && !(course.by_launches() && lasts_to_the_end(climb, course))) return false;
  // After the program's launches, a brief rise is a closing phase however high it goes.
  if (!course.by_launches() && course.first.launches != 0 && course.until(course.last) < brief) return false;
  // A server that has loaded its data, and waits, looks like this until it is given work.
  if (subject.cut_off && !left.swept_at && was_over_early(climb, course, subject)) return false;
  return rises_to_the_end(climb, course) ||
         (course.by_launches() && steps >= least_steps_before_closing &&
          course.until(climb.top.when) >= least_part_before_closing * course.until(course.last) &&
          rises_to_the_end(climb, {course.measure, course.first, climb.top.when}));
}

bool rose_for_most_of(const Climb& climb, const Course& course) {
  return !has_levelled_off(climb) &&
         course.until(climb.top.when) >= least_part_before_closing * course.until(course.last) &&
         rises_to_the_end(climb, {course.measure, course.first, climb.top.when});
}

/// With no launches, time is all there is to go by, and checking the results and exiting take their share of it.
bool fills_the_process(const LeftOver& left, const Climb& climb, Course course, const Subject& subject) {
  if (left.most < least_large_growth || 2 * left.most <= subject.peak(left.space)) return false;
  if (const auto& release = left.site->vain_release; release && course.last.time <= release->time + subject.exit_time())
    course.last.time = std::max(release->time, climb.top.when.time);
  return rose_for_most_of(climb, course);
}

/// A runtime that works on the host launches nothing, and may take a good part of a short run to shut down.
bool rose_until_exit(const LeftOver& left, const Climb& climb, const Course& course, const Subject& subject) {
  return course.last.launches == 0 && course.last.time <= climb.top.when.time + subject.exit_time() &&
         !is_doubtful(left, course, subject) && rose_for_most_of(climb, course);
}

const Climb& telling_climb(const ledger::Site& site) { return is_regrown(site) ? site.swell : site.climb; }

}  // namespace

bool is_regrown(const ledger::Site& site) {
  return site.swell.rises > 4 * site.climb.rises && row_of(site.kind).role == ledger::Role::allocation;
}

const ledger::Failure* failure_at_top(const LeftOver& left, const ledger::State& state) {
  const Climb& climb = left.site->climb;
  const auto found = std::ranges::find_if(state.failures, [&](const ledger::Failure& failure) {
    const bool is_its = left.is_object() ? failure.object_site == left.id : failure.stack == left.site->stack;
    return failure.is_request && is_its && failure.time > climb.top.when.time &&
           (climb.made == climb.made_at_top || left.is_object());
  });
  return found == state.failures.end() ? nullptr : &*found;
}

bool is_abandoned(const LeftOver& left, const Subject& subject) {
  return !subject.cut_off || left.swept_at || failure_at_top(left, subject.state) != nullptr;
}

bool piles_up(const LeftOver& left, const Subject& subject) {
  const Climb& climb = left.site->climb;
  if (2 * left.amount.count < climb.top.height || !left.sight.end || !can_be_judged(left, subject)) return false;
  const Course course = course_of(left, climb, subject);
  if (is_pressing(left, course, subject)) return true;
  const std::int64_t steps = std::min(course.by_launches() ? climb.steps : climb.rises, left.amount.count);
  if (steps >= least_large_steps && rose_until_exit(left, climb, course, subject)) return true;
  return steps >= (is_doubtful(left, course, subject) ? least_doubtful_steps : least_steps) &&
         keeps_rising(left, climb, course, steps, subject);
}

bool rose_until_released(const LeftOver& left, const Subject& subject) {
  const Climb& climb = telling_climb(*left.site);
  // A sweep over sizes reaches a new height in each round too, and holds nothing in between.
  const bool is_sweep = 4 * left.site->emptied > climb.rises;
  const bool was_queued =
      left.site->queue != ledger::no_id && 2 * subject.state.queues[left.site->queue].most.bytes > left.most;
  if (is_sweep || was_queued || !can_be_judged(left, subject)) return false;
  const Course course = course_of(left, climb, subject);
  const bool is_count = &climb == &left.site->climb;
  if (is_count && !course.by_launches() &&
      course.until(course.last) < least_step_by_clock * static_cast<double>(climb.rises))
    return false;
  const std::int64_t steps = course.by_launches() ? climb.steps : climb.rises;
  if (steps >= least_doubtful_steps && keeps_rising(left, climb, course, steps, subject)) return true;
  return !course.by_launches() && steps >= least_large_steps && fills_the_process(left, climb, course, subject);
}

std::string describe_climb(const LeftOverGroup& group, const Subject& subject) {
  const LeftOver& left = *group.largest;
  const Climb& climb = telling_climb(*left.site);
  const Course course = course_of(left, climb, subject);
  const std::uint64_t launches = climb.top.when.launches - course.first.launches;
  const char* until = failure_at_top(left, subject.state) != nullptr      ? ", until a request for one more failed"
                      : left.swept_at                                     ? ", until their context ended"
                      : left.sight.end && rises_to_the_end(climb, course) ? ", and was still rising at the end"
                                                                          : "";
  const bool is_count = &climb == &left.site->climb;
  return fmt::format("{} {} rose to {} over {}{}{}.",
                     group.stacks == 1 ? "Their" : fmt::format("In the largest of {} piles, their", group.stacks),
                     is_count ? "number" : "size",
                     is_count ? std::to_string(climb.top.height) : size_text(climb.top.height),
                     duration_text(climb.top.when.time - course.first.time),
                     launches != 0 ? " and " + counted(launches, "launch") : "", until);
}

}  // namespace tallymem::findings
