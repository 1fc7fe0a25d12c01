#include "cli/diff_command.h"

#include <algorithm>

#include "cli/commands.h"
#include "cli/replay.h"
#include "cli/sources.h"
#include "compare/present.h"
#include "findings/diagnosis.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

using Moment = report::At::Moment;

constexpr const char* moments_hint = "give peak, end, failure, or the seconds since the start";

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// A name that exists is taken as it is, whatever it holds.
compare::Side parse_side(const std::string& text, const report::At& otherwise) {
  if (text.empty()) throw UsageError("a side is empty. Give a trace, or a moment such as @end.");
  const std::size_t mark = text.rfind('@');
  if (mark == std::string::npos || exists(text)) return {text, otherwise};
  const std::string path = text.substr(0, mark);
  if (const auto at = parse_at(text.substr(mark + 1))) return {path, *at};
  if (path.empty() || exists(path)) throw UsageError("{}: after the @, {}.", text, moments_hint);
  return {text, otherwise};
}

/// Whether a run is known to have lasted that long.
bool reaches(const trace::Run& run, double seconds) {
  trace::Nanoseconds last = run.info.ended.value_or(0);
  for (const trace::Image& image : run.images) last = std::max(last, image.horizon.value_or(image.header.exited));
  return static_cast<double>(last) >= static_cast<double>(run.info.started) + seconds * 1e9;
}

void check_moment(const compare::Side& side, std::span<const trace::Run> runs) {
  if (side.at.moment == Moment::failure && std::ranges::none_of(side.processes, &compare::Process::had_failure))
    throw Error("no request for memory failed in {}. Try {}@peak.", side.path, side.path);
  if (side.at.moment == Moment::second &&
      std::ranges::none_of(runs, [&](const trace::Run& run) { return reaches(run, side.at.seconds); }) &&
      std::ranges::all_of(side.processes, [](const compare::Process& process) { return process.stocks.empty(); }))
    throw Error("{} does not reach {} s. Try {}@end.", side.path, side.at.seconds, side.path);
}

void fill(compare::Side& side, std::span<const trace::Run> runs, symbols::Resolver& resolver) {
  const Replayer replayer(runs, resolver, Replayer::Census::current);
  std::vector<findings::Examination> examinations(replayer.size());
  side.processes.resize(replayer.size());
  replayer.replay(side.at, std::nullopt, [&](std::size_t number, const Replayed& replayed) {
    const trace::ImageHeader& header = replayed.image.header;
    side.processes[number] = compare::take_stock(replayed.image, replayed.subject, replayed.symbols, replayed.balances);
    examinations[number] = findings::examine(
        replayed.subject,
        {.host = replayed.run.info.host + replayed.run.info.boot_id, .pid = header.pid, .started = header.started});
  });
  findings::Diagnosis diagnosis;
  for (findings::Examination& examination : examinations) diagnosis.add(std::move(examination));
  side.findings = diagnosis.findings();
  // What a process held before an exec would count beside what it held after.
  std::erase_if(side.processes, [&](const compare::Process& process) {
    return process.image.replaced && !process.uses_device && side.at.moment != Moment::second;
  });
  for (const trace::Run& run : runs) {
    side.runs.push_back({run.folder, run.info});
    side.is_whole &= run.is_whole();
    side.lacks_ended_processes |= run.omissions.removed != 0;
    side.is_shared |= run.is_shared;
  }
  check_moment(side, runs);
}

int status_of(const compare::Verdict& verdict) {
  for (const compare::Breach& breach : verdict.breaches)
    say(fmt::format("--fail-above: {}, so the status is {}.", compare::to_text(breach), gate_status));
  if (!verdict.breaches.empty()) return gate_status;
  if (!verdict.obstacles.empty()) throw Error("--fail-above cannot judge: {}", fmt::join(verdict.obstacles, " "));
  return 0;
}

}  // namespace

int diff_command(const DiffOptions& options) {
  const std::optional<report::At> at = options.at.empty() ? report::At{} : parse_at(options.at);
  if (!at) throw UsageError("--at {}: {}.", options.at, moments_hint);
  std::vector<compare::Threshold> thresholds;
  std::ranges::transform(options.fail_above, std::back_inserter(thresholds), compare::parse_threshold);
  compare::Side before = parse_side(options.before, *at);
  compare::Side after = parse_side(options.after, *at);
  if (before.path.empty()) before.path = after.path;
  if (after.path.empty()) after.path = before.path;
  if (before.path.empty()) throw UsageError("name a trace on one side at least, as in `tallymem diff traces@10 @60`.");

  // Both are opened before the long work, and one that is still running is read up to one moment.
  const std::filesystem::path paths[] = {before.path, after.path};
  check_output(options.output, paths);
  const Sources first({paths, 1});
  const auto second = before.path == after.path ? nullptr : std::make_unique<const Sources>(std::span(paths).last(1));
  symbols::Resolver resolver(findings::needs_lines);
  fill(before, first.runs(), resolver);
  fill(after, second ? second->runs() : first.runs(), resolver);

  const compare::Comparison comparison = compare::compare(before, after);
  const compare::Verdict verdict = compare::judge(comparison, thresholds);
  write_output(options.format == "json" ? compare::to_json(comparison, thresholds.empty() ? nullptr : &verdict)
                                        : compare::to_text(comparison, options.all),
               options.output);
  return status_of(verdict);
}

}  // namespace tallymem::cli
