#include "findings/exemptions.h"

#include <map>
#include <numeric>

#include "findings/script_code.h"
#include "findings/tensors.h"
#include "findings/thresholds.h"

namespace tallymem::findings {
namespace {

using ledger::Kind;
using ledger::Progress;
using trace::Space;

/// One stack, which is the largest of `pile` if there is one.
struct Case {
  const LeftOver& left;
  const Subject& subject;
  const Pile* pile = nullptr;
  const ledger::State& state = subject.state;
  const ledger::Site& site = *left.site;
  const Origin& origin = *left.origin;
};

bool is_unplaced(const Case& it) {
  // The dictionary may have found no room either, and an allocator would then pass for the program.
  return it.left.origin_lost ||
         (!it.state.complete && (!it.subject.outage || trace::lacks_code(it.site.stack, it.subject.dictionary)));
}

bool is_segment(const Case& it) {
  return it.origin.by_allocator && it.left.space != Space::host && !has_tensors(it.left.id, it.subject);
}

/// The program's own call of the driver has its site as the first frame. So has none of the runtime's.
bool is_loaded_code(const Case& it) {
  const bool is_asked_for =
      it.origin.entry.starts_with("cudaLibraryLoad") ||
      (!it.origin.own.empty() && identity_of(it.origin.own[0]) == identity_of(it.origin.stack[0]));
  const auto& first_made = it.state.work.first_made;
  const bool is_drivers_start =
      !it.origin.runtime.empty() && (!first_made || it.site.last_made.changes < first_made->changes);
  const bool is_first_launch =
      it.site.kind == Kind::heap_block && !it.origin.runtime.empty() &&
      it.site.last_made.launches - it.site.counts.first.when.launches < thresholds::least_pressing_steps &&
      passes_through(it.origin.stack, Landmark::loading_kernels);
  return it.origin.is_loading || is_drivers_start || is_first_launch ||
         (it.site.kind == Kind::module && (!is_asked_for || !it.origin.library.empty() || it.origin.is_scripted()));
}

bool is_counted_elsewhere(const Case& it) {
  const bool is_drivers = it.left.space == Space::host && !it.origin.runtime.empty() && !it.left.is_object() &&
                          it.site.kind != Kind::heap_block;
  const bool is_queued = it.site.queue != ledger::no_id && it.left.amount.count == 0 &&
                         2 * it.state.queues[it.site.queue].most.bytes > it.left.most;
  return is_drivers || is_queued || it.origin.scratch != nullptr;
}

bool is_part_of_objects(const Case& it) {
  if (it.site.is_lent && has_tensors(it.left.id, it.subject)) return true;
  if (it.site.owner_site == ledger::no_id || it.left.is_orphaned()) return false;
  const std::int64_t objects = it.state.sites[it.site.owner_site].counts.top.height;
  return objects >= thresholds::least_steps || it.site.counts.top.height <= 2 * thresholds::most_for_each * objects;
}

/// What a collector manages is only known to be held once it has outlived collections, as most of it must have.
bool is_garbage(const Case& it) {
  const ledger::Series& collections = it.state.host.collections;
  const Trend& trend = it.pile->trend;
  return is_for_collector(it.origin.stack) &&
         collections.at(trend.last.time).last == collections.at(trend.settled.time).last;
}

bool is_bounded(const Case& it) {
  return it.pile->held_by && it.pile->held_by->hold == trace::Hold::bounded_item && !it.pile->has_run_out;
}

bool rests_near_its_bound(const Case& it) {
  const std::optional<HeldBy>& held = it.pile->held_by;
  return held && !held->is_roomy && is_bounded(it) && it.pile->trend.is_followed_by_work;
}

/// A deep model's layers, as it is loaded or first run, come one after another as a loop's steps do. But nothing
/// outside the model comes with them.
std::int64_t most_in_one_pass(const Case& it) {
  if (!has_tensors(it.left.id, it.subject)) return 0;
  const bool is_weights = purpose_of(it.left.id, it.subject) == Purpose::weights;
  if (!is_weights && !is_in_model(it.origin) && !it.origin.is_backward &&
      !passes_through(it.origin.stack, Landmark::optimiser))
    return 0;
  std::int64_t weights = 0;
  for (ledger::SiteId id = 0; id < it.state.sites.size(); ++id) {
    const ledger::Site& other = it.state.sites[id];
    if (!has_tensors(id, it.subject)) continue;
    const Purpose purpose = purpose_of(id, it.subject);
    if (purpose == Purpose::weights) weights += other.counts.top.height;
    const bool comes_with_it = other.counts.made >= thresholds::least_steps &&
                               other.last_made.changes > it.pile->trend.settled.changes &&
                               other.counts.first.when.changes < it.pile->trend.last.changes;
    if (comes_with_it && (purpose == Purpose::other || (is_weights && purpose != Purpose::weights))) return 0;
  }
  return it.state.complete ? weights : std::max<std::int64_t>(weights, 1);
}

bool is_one_pass(const Case& it) { return it.site.counts.top.height <= most_in_one_pass(it); }

bool is_straight_code(const Case& it) {
  std::map<FrameIdentity, std::int64_t> by_line;
  for (const LeftOver& left : it.pile->stacks)
    by_line[left.origin->identity().second] += std::max(left.site->counts.made, left.amount.count);
  return by_line.size() > 1 &&
         std::ranges::all_of(by_line, [](const auto& line) { return line.second < thresholds::least_pressing_steps; });
}

/// Lines that rise together are at work before the middle of the rise and after it. Of a line with few samples, all
/// may fall on one side by chance.
bool is_line_after_line(const Case& it) {
  const std::uint64_t middle = std::midpoint(it.pile->trend.settled.changes, it.pile->trend.last.changes);
  double together = 0, expected = 0;
  for (const LeftOver& left : it.pile->stacks) {
    const auto bytes = static_cast<double>(left.amount.bytes);
    if (left.site->counts.first.when.changes <= middle && middle < left.site->last_made.changes) together += bytes;
    expected += bytes * (left.amount.variance != 0 ? 1 - std::exp2(1 - left.site->counts.made) : 1);
  }
  return it.pile->is_spread && 2 * together < expected;
}

bool is_much_of_process(const Case& it) {
  return !it.pile->trend.is_released && it.pile->gain >= thresholds::large_rise &&
         static_cast<double>(it.pile->gain) >
             2 * thresholds::slight_part * static_cast<double>(it.subject.peak(it.left.space));
}

bool is_slight_phase(const Case& it) {
  return it.pile->trend.is_brief && !is_much_of_process(it) && !it.pile->has_run_out &&
         !(it.pile->held_by && it.pile->held_by->is_unmeant);
}

bool is_closing_phase(const Case& it) {
  const Trend& trend = it.pile->trend;
  const bool is_late = trend.is_in_steps() && 2 * (trend.first.*trend.measure) > trend.last.*trend.measure;
  return !it.pile->has_run_out && (trend.is_brief || (is_late && trend.is_released));
}

/// Some threads may have ended before others began, but not nearly all.
bool is_per_worker(const Case& it) {
  const std::int64_t threads = std::ssize(it.site.makers.threads);
  return threads > 1 && threads <= thresholds::most_for_each * std::ssize(it.state.lanes) &&
         it.site.sizes.rises <= thresholds::most_for_each * threads &&
         it.site.counts.rises <= thresholds::most_for_each * threads && it.site.now.variance == 0 &&
         !is_arena(it.site.kind, it.origin);
}

bool is_out_of_sight(const Case& it) {
  const bool has_lines = !it.origin.own.empty() && it.origin.own.front().line != 0;
  const bool is_runtimes =
      it.origin.own.empty() || it.origin.is_scripted() || passes_through(it.origin.stack, Landmark::unseen_collector) ||
      (!has_lines && (is_installed_program(it.origin.own.front().module) || it.site.kind == Kind::anonymous_map));
  const bool is_librarys = !it.origin.library.empty() || !it.origin.runtime.empty();
  if (it.pile->held_by || it.pile->has_run_out || it.left.is_orphaned() || has_tensors(it.left.id, it.subject))
    return false;
  return it.left.space == Space::host && !it.left.is_object()
             ? is_runtimes || is_librarys
             : it.origin.is_scripted() && (!it.origin.library.empty() || it.origin.own.empty());
}

bool is_one_more_burst(const Case& it) {
  return !it.pile->trend.is_steady && is_out_of_sight(it) && !is_much_of_process(it);
}

bool is_spread(const Case& it) { return it.pile->is_spread && !it.pile->has_run_out; }

/// The scan that would have shown as much may be among the events that are missing.
bool is_table_on_device(const Case& it) {
  const bool may_be_unseen =
      !it.state.complete && it.left.space == Space::device && it.site.counts.made < thresholds::least_steps_for_growth;
  return (it.left.proof.may_be_on_device || may_be_unseen) && !it.pile->trend.is_in_steps();
}

bool is_read(const Case& it) {
  const auto has_taken_it_in = [&](const ledger::Site& other) {
    return other.sizes.first.when.changes > it.pile->trend.last.changes &&
           row_of(other.kind).role == ledger::Role::allocation && 4 * other.sizes.top.height >= it.pile->bytes;
  };
  return it.pile->trend.is_followed_by_work || std::ranges::any_of(it.state.sites, has_taken_it_in);
}

std::int64_t steps_of(const Pile& pile) {
  const Trend& trend = pile.trend;
  if (trend.measure == &Progress::steps) return static_cast<std::int64_t>(trend.last.steps - trend.first.steps) + 1;
  std::int64_t steps = 0;
  for (const LeftOver& left : pile.stacks) {
    const ledger::Site& site = *left.site;
    // Another thread's waits are none of its own.
    steps =
        trend.is_in_waits() ? steps + site.rises_after_waits : std::max({steps, site.counts.steps, site.sizes.steps});
  }
  return trend.is_in_steps() ? steps : 0;
}

/// Each has a variable of its own, and those lie closer than blocks of the heap do.
bool is_in_one_array(const Case& it) {
  const ledger::Makers& makers = it.site.makers;
  return makers.variables == it.site.counts.rises && makers.variables > 1 && !it.pile->has_run_out &&
         it.origin.library.empty() &&
         makers.highest_variable - makers.lowest_variable < 4 * sizeof(void*) * (makers.variables - 1);
}

bool is_slowing(const Case& it) { return it.pile->trend.is_slowing && !it.pile->has_run_out; }

bool is_partly_unseen(const Case& it) {
  const ledger::WorkState& work = it.state.work;
  const auto all = static_cast<double>(it.state.progress.processor - work.began.processor);
  // A cache makes room when a request fails, and that may be what is missing.
  const bool was_its_end = it.pile->has_run_out && it.subject.ended_badly;
  return static_cast<double>(work.unseen) > thresholds::slight_part * all ||
         (!it.state.complete && most_in_one_pass(it) != 0) ||
         (!is_seen_to_its_end(it.left, it.subject) && !it.pile->trend.is_released && !was_its_end);
}

bool has_no_steps(const Case& it) {
  const bool has_steps = it.pile->trend.is_steady && steps_of(*it.pile) >= thresholds::least_steps_for_growth;
  const bool was_interrupted =
      it.subject.cut_off && !it.subject.is_running && !has_come_to_rest(it.pile->trend, it.state);
  return !has_steps && !was_interrupted && !it.pile->has_run_out;
}

bool is_for_workers(const Case& it) {
  Bytes later = 0;
  for (const LeftOver& left : it.pile->stacks)
    later += left.site->sizes.top.when.time >= it.subject.kin.last_fork ? left.amount.bytes : 0;
  return !it.pile->trend.is_in_steps() && !it.subject.cut_off &&
         static_cast<double>(later) < thresholds::slight_part * static_cast<double>(it.pile->bytes);
}

bool is_tools_own(const Case& it) {
  const bool has_lines = !it.origin.own.empty() && it.origin.own.front().line != 0 && !it.origin.interpreted;
  return it.subject.kin.may_be_tool && !has_lines && has_no_steps(it);
}

bool is_table_on_host(const Case& it) { return it.site.book == it.state.host.book && has_no_steps(it); }

/// It waited for each piece, as a download does, or built each from the last, as a text is generated.
bool is_result(const Case& it) {
  const std::optional<HeldBy>& held = it.pile->held_by;
  const bool is_local =
      held &&
      (held->is_local || (held->is_global && !it.origin.own.empty() && it.origin.own.front().function == "<module>"));
  // Inputs that come in order of their size make each result larger than the last, though nothing is carried over.
  const bool is_carried_over =
      !it.pile->trend.is_released && (passes_through(it.origin.stack, Landmark::joining) || it.origin.library.empty());
  const bool is_rebuilt = it.origin.is_scripted() && it.left.is_regrown() && !is_carried_over;
  return !it.subject.cut_off && !it.pile->has_run_out && (is_rebuilt || (is_local && it.pile->trend.is_in_waits()));
}

/// What a reason rules out: any finding on a stack or on a pile, any problem, one that rests on the trend
/// alone, or one kind of those.
enum class Excuses { stack, pile, any_problem, problem, leak, growth };

struct Exemption {
  Excuses excuses;
  bool (*applies)(const Case&);
  std::string_view reason;
};

constexpr Exemption exemptions[] = {
    {Excuses::stack, is_unplaced, "Its stack is lost, or events are missing at times that are not known."},
    {Excuses::stack, is_segment, "They are a framework's segments, which it hands out again."},
    {Excuses::stack, is_loaded_code, "It is code that is loaded as it is first needed, or a driver that starts."},
    {Excuses::stack, is_counted_elsewhere, "It is judged as a device's memory, as a backlog or as scratch."},
    {Excuses::stack, is_part_of_objects, "It belongs to a library's objects, which are judged for it."},
    {Excuses::pile, is_garbage, "The collector has not run since it was made."},
    {Excuses::pile, rests_near_its_bound, "Its container has a limit, and has levelled off."},
    {Excuses::pile, is_straight_code, "One holder has them, but no line made more than a few."},
    {Excuses::pile, is_line_after_line, "Each of its lines has little, and was done before the next began."},
    {Excuses::pile, is_one_pass, "They are the layers of one model."},
    {Excuses::pile, is_slight_phase, "It is a small part of the process, and came in the last of its work."},
    {Excuses::pile, is_one_more_burst, "A library's own store had levelled off, and then met something new."},
    {Excuses::pile, is_for_workers, "It was built for workers, which were forked once it was complete."},
    {Excuses::pile, is_tools_own, "It is the heap of a tool that the program ran, such as a compiler."},
    {Excuses::any_problem, is_partly_unseen, "The trace lacks a part of the work, in which it may have been released."},
    {Excuses::any_problem, is_bounded, "Its container has a limit, so it may level off."},
    {Excuses::problem, is_spread, "Each of its lines has little, and they may have nothing to do with each other."},
    {Excuses::problem, is_closing_phase, "It came late in the work, so it may be a last phase that collects results."},
    {Excuses::problem, is_per_worker, "Each thread has a few, so it ends if their number does."},
    {Excuses::problem, is_out_of_sight, "A library or runtime keeps it, perhaps in a cache that has a limit."},
    {Excuses::problem, is_table_on_device,
     "No work came between them, and a table on the device may have their addresses."},
    {Excuses::problem, is_in_one_array, "Each has its place in one array, which was made for so many."},
    {Excuses::problem, is_slowing, "Later steps left less than earlier ones, as when a cache fills."},
    {Excuses::leak, is_table_on_host, "A table that is built and left to the exit would look the same."},
    {Excuses::growth, is_read, "The program went on after it last rose, and may have used it then."},
    {Excuses::growth, has_no_steps,
     "The trace ties it to few requests, launches or marked steps, so the program may be building something."},
    {Excuses::growth, is_result, "The code that fills it also holds it, so it may be that code's result."},
};

std::string_view reason_for(Excuses excuses, const Case& it) {
  const auto* found = std::ranges::find_if(
      exemptions, [&](const Exemption& exemption) { return exemption.excuses == excuses && exemption.applies(it); });
  return found != std::end(exemptions) ? found->reason : "";
}

}  // namespace

bool is_exempt(const LeftOver& left, const Subject& subject) {
  return !reason_for(Excuses::stack, {left, subject}).empty();
}

bool is_exempt(const Pile& pile, const Subject& subject) {
  return !reason_for(Excuses::pile, {pile.largest(), subject, &pile}).empty();
}

std::string_view doubt_about(const Pile& pile, Charge charge, const Subject& subject) {
  const Case it{pile.largest(), subject, &pile};
  std::string_view doubt = reason_for(Excuses::any_problem, it);
  if (!doubt.empty() || charge == Charge::unmeant) return doubt;
  doubt = reason_for(Excuses::problem, it);
  return doubt.empty() ? reason_for(charge == Charge::leak ? Excuses::leak : Excuses::growth, it) : doubt;
}

bool is_seen_to_its_end(const LeftOver& left, const Subject& subject) {
  return !subject.outage || (!subject.outage->is_final && subject.outage->last < left.site->last_made.time);
}

}  // namespace tallymem::findings
