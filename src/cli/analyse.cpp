#include "cli/analyse.h"

#include "cli/replay.h"
#include "findings/diagnosis.h"
#include "report/describe.h"
#include "report/notes.h"

namespace tallymem::cli {
namespace {

/// What is kept of one image.
struct Result {
  report::Process process;
  findings::Examination examination;
  report::Notes notes;
  report::Versions versions;
};

}  // namespace

report::Report analyse(std::span<const trace::Run> runs, const report::At& at, symbols::Resolver& resolver) {
  const Replayer replayer(runs, resolver);
  std::vector<Result> results(replayer.size());
  replayer.replay(at, std::nullopt, [&](std::size_t number, const Replayed& replayed) {
    const auto& [run, image, symbols, subject, balances, is_damaged] = replayed;
    Result& result = results[number];
    result.examination =
        findings::examine(subject, {run.info.host + " " + run.info.boot_id, subject.host_limit(), image.header.pid,
                                    image.header.started, subject.host_limit() != subject.host_memory});
    result.process = report::describe_process(image, subject, balances, run.info.started);
    result.process.run = replayer.run_of(number);
    result.notes.add_process(run, result.process, subject.dictionary, is_damaged);
    result.versions =
        report::describe_versions(result.process, result.examination.findings, subject.dictionary, symbols);
  });

  report::Report report{.at = at};
  report::Notes notes;
  for (const trace::Run& run : runs) {
    notes.add_run(run, replayer.symbols_of(report.runs.size()));
    report.whole &= run.damage.empty();
    report.runs.push_back({run.folder, run.info});
  }
  findings::Diagnosis diagnosis;
  for (Result& result : results) {
    diagnosis.add(std::move(result.examination));
    report.processes.push_back(std::move(result.process));
    report.versions.merge(result.versions);
    notes.merge(result.notes);
  }
  report.findings = diagnosis.findings();
  report.odd_peak = diagnosis.odd_peak();
  report.notes = notes.sentences();
  return report;
}

}  // namespace tallymem::cli
