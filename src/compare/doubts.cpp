#include "compare/doubts.h"

#include <algorithm>

#include "findings/phrases.h"

namespace tallymem::compare {
namespace {

using Moment = report::At::Moment;
using std::ranges::all_of;
using std::ranges::any_of;
using trace::Ending;
using trace::Space;

bool records_host(const Process& process) { return process.image.header.host.mode != trace::HostMode::off; }
bool is_running(const Process& process) { return process.image.ending == Ending::running; }
bool was_killed(const Process& process) {
  return process.image.ending == Ending::cut_off || process.image.ending == Ending::signal;
}
bool ended_well(const report::Run& run) { return run.info.exit_status == 0; }

/// Pools of workers are often ended by a signal, so only a process that has a device or the most memory counts.
bool is_chief(const Process& process, const Side& side) {
  return process.uses_device ||
         all_of(side.processes, [&](const Process& other) { return other.resident_peak <= process.resident_peak; });
}

/// A small process, such as a shell, has little to leave out.
bool leaves_resident_out(const ProcessChange& pair) {
  constexpr Bytes least = 16 << 20;
  const auto is_large = [](const Process* process) {
    return process != nullptr && records_host(*process) && process->resident_peak >= least;
  };
  return pair.lacks_census && (is_large(pair.before) || is_large(pair.after));
}

/// Why a side may have stopped short of where the other got to, or nothing.
std::string shortfall(const Comparison& comparison, bool is_before) {
  const Side& side = is_before ? comparison.before : comparison.after;
  const Side& other = is_before ? comparison.after : comparison.before;
  if (side.at.moment != Moment::peak && side.at.moment != Moment::end) return "";
  if (all_of(other.runs, ended_well) && !all_of(side.runs, ended_well)) {
    return side.path + (any_of(side.processes, is_running)
                            ? " is still running."
                            : " did not end well, so it may have stopped short of its peak.");
  }
  // A script or a launcher may end well all the same.
  for (const ProcessChange& pair : comparison.processes) {
    const Process* own = is_before ? pair.before : pair.after;
    const Process* partner = is_before ? pair.after : pair.before;
    if (own != nullptr && partner != nullptr && was_killed(*own) && !was_killed(*partner) &&
        (is_chief(*own, side) || is_chief(*partner, other))) {
      return fmt::format("Process {} in {} crashed or was killed, so it may have stopped short of its peak.",
                         own->image.header.pid, side.path);
    }
  }
  return "";
}

/// What is missing before can pass for a rise, and what is missing after can hide one.
void add_gaps(const Comparison& comparison, bool is_before, std::vector<Doubt>& doubts) {
  const Side& side = is_before ? comparison.before : comparison.after;
  const Side& other = is_before ? comparison.after : comparison.before;
  const auto add = [&](std::optional<Space> space, const std::string& text) {
    if (!text.empty()) doubts.push_back({space, text, !is_before, is_before});
  };
  add({}, shortfall(comparison, is_before));
  if (!any_of(side.processes, &Process::uses_device)) {
    if (!is_before && any_of(other.processes, &Process::uses_device))
      add(Space::device, "No use of a GPU was seen in " + side.path + ".");
  } else if (any_of(other.processes, &Process::has_figure) && !any_of(side.processes, &Process::has_figure)) {
    add(Space::device, "The driver gave no figure in " + side.path + ", so its overhead is missing.");
  }
}

}  // namespace

std::vector<Doubt> doubts_about(const Comparison& comparison) {
  const Side& before = comparison.before;
  const Side& after = comparison.after;
  std::vector<Doubt> doubts;
  for (const Side* side : {&before, &after}) {
    if (side == &after && before.path == after.path) break;
    if (side->lacks_events())
      doubts.push_back(
          {{}, side->path + " is damaged or lacks events, so its amounts may be wrong; `tallymem report` says how."});
    if (side->lacks_ended_processes)
      doubts.push_back({{}, side->path + " leaves out processes that had ended, to keep within --max-trace."});
    if (side->processes.empty()) doubts.push_back({{}, "No process was recorded in " + side->path + "."});
  }
  for (const bool is_before : {true, false}) add_gaps(comparison, is_before, doubts);
  if (before.runs.size() != after.runs.size()) {
    doubts.push_back({{},
                      fmt::format("{} has {} and {} has {}, and each side's are added up.", before.path,
                                  findings::counted(before.runs.size(), "run"), after.path, after.runs.size())});
  }
  if (any_of(before.processes, records_host) != any_of(after.processes, records_host))
    doubts.push_back({Space::host, "Only one side has the host's allocations; the other had --host off."});
  if (after.at.moment == Moment::end && any_of(after.processes, &Process::runs_python)) {
    doubts.push_back({.text = "Python frees most objects before its end. To see what grew, compare with @peak.",
                      .may_hide = before.at.moment != Moment::end,
                      .may_feign = false});
  }
  if (any_of(comparison.processes, leaves_resident_out)) {
    doubts.push_back({.space = Space::host,
                      .text = "A process's resident memory was not measured at that moment, so only what it had "
                              "allocated on the host is compared.",
                      .may_hide = false,
                      .may_feign = false});
  }
  if (const Gauge& gauge = comparison.host.resident;
      gauge.whole.least() > 0 && gauge.whole.least() - gauge.firm.least() > gauge.whole.error()) {
    doubts.push_back({.space = Space::host,
                      .text = "How much free heap an allocator keeps varies from run to run, so a limit counts its "
                              "rise only at the peak.",
                      .may_hide = false,
                      .may_feign = false});
  }
  if (!have_same_names(before, after)) {
    doubts.push_back({.text = "A shared file has stand-ins of its own, so sites are added up by owner and call.",
                      .may_hide = false,
                      .may_feign = false});
  }
  return doubts;
}

}  // namespace tallymem::compare
