#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdio>

#include "cli/analyse.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "compact/compactor.h"
#include "compare/threshold.h"
#include "report/terminal.h"
#include "report/text.h"
#include "run/child.h"
#include "run/session.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

void summarise(const report::Report& report, const run::Recording& recording) {
  // Under a launcher every rank has a `run`, and their summaries would bury the program's own output.
  const bool is_rank = !report.processes.empty() && report.processes.front().image.header.rank >= 0;
  std::string text = report::to_text(report, is_rank ? report::Length::headline : report::Length::one_screen);
  // Other runs in the folder would come before this one in its report.
  const bool is_one_of_several = !is_rank && trace::list_folder(recording.trace).size() > 1;
  const std::string folder = is_one_of_several ? recording.run : recording.trace;
  text += report::printable(fmt::format("For more: tallymem report {}{}", is_rank ? "" : "--all ",
                                        report::shell_words({&folder, 1}))) +
          "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

std::uint64_t parse_max_trace(const std::string& text) {
  constexpr double most = 0x1p60;
  const std::optional<double> bytes = compare::parse_size(text);
  if (!bytes) throw Error("give a size with its unit, such as 500M, 4GiB or 1.5GB");
  if (*bytes < trace::least_max_trace) throw Error("give at least 1MiB, with its unit");
  return static_cast<std::uint64_t>(std::min(*bytes, most));
}

void run_command(const RunOptions& options, const Gate& gate) {
  symbols::Resolver resolver(findings::needs_lines);
  const run::Recording recording = run::record(options.command, options.output, run::Streams::handed_over, resolver,
                                               say, options.host, {options.max_trace, compact::make_room});
  int status = recording.wait_status;
  try {
    const std::vector<trace::Run> runs = trace::open_runs({&recording.run, 1});
    if (!runs.front().images.empty() && runs.front().images.front().header.rank >= 0) Progress::silence();
    report::Report report = analyse(runs, {}, resolver);
    gate.apply(report);
    summarise(report, recording);
    if (status == 0 && gate.is_closed_by(report)) status = W_EXITCODE(gate_status, 0);
  } catch (const std::exception& error) {
    say(error.what());
    // The program's status stands, except that a gate which could not look has not been passed.
    if (status == 0 && !gate.kinds.empty()) status = W_EXITCODE(run_failure_status, 0);
  }
  run::exit_like(status);
}

}  // namespace tallymem::cli
