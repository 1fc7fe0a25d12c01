#include "cli/analyse.h"

#include <algorithm>

#include "findings/diagnosis.h"
#include "ledger/balance.h"
#include "ledger/ledger.h"
#include "report/describe.h"
#include "report/notes.h"
#include "trace/read_ahead.h"

namespace tallymem::cli {
namespace {

using report::At;

/// Returns the balances at the moment asked for.
std::vector<ledger::Balance> replay(trace::EventReader& reader, ledger::Ledger& ledger, const At& at,
                                    trace::Nanoseconds run_started) {
  const trace::Nanoseconds when = run_started + static_cast<trace::Nanoseconds>(at.seconds * 1e9);
  bool waiting = at.moment == At::Moment::second;
  std::vector<ledger::Balance> balances;  // none for a process that had ended by then
  trace::ReadAhead batches(reader);
  for (std::span<const trace::Event> events; !(events = batches.next()).empty(); ledger.apply(events)) {
    if (!waiting || events.back().time() <= when) continue;
    const auto later = std::ranges::find_if(events, [when](const trace::Event& event) { return event.time() > when; });
    ledger.apply({events.begin(), later});
    events = {later, events.end()};
    balances = ledger::balances_now(ledger.state());
    for (ledger::Balance& balance : balances) balance.time = when;
    waiting = false;
  }
  switch (at.moment) {
    case At::Moment::peak:
      return ledger::balances_at(ledger.state(), ledger::Moment::peak);
    case At::Moment::end:
      return ledger::balances_at(ledger.state(), ledger::Moment::teardown);
    case At::Moment::failure:
      return ledger::balances_at(ledger.state(), ledger::Moment::failure);
    default:
      return balances;
  }
}

}  // namespace

report::Report analyse(std::span<const trace::Run> runs, const At& at, symbols::Resolver& resolver) {
  report::Report report{.at = at};
  report::Notes notes;
  findings::Diagnosis diagnosis;
  for (const trace::Run& run : runs) {
    const trace::SymbolTable symbols = resolver.complete(run);
    notes.add_run(run, symbols);
    report.whole &= run.damage.empty();
    for (const trace::Image& image : run.images) {
      // Between a fork and an exec, or in a wrapper script, there is mostly nothing to tell.
      if (image.replaced && image.header.chunks == 0 && image.header.stop_error == 0) continue;
      trace::Dictionary dictionary;
      dictionary.read(image.folder, image.header.dictionary_bytes);
      trace::EventReader reader(image);
      ledger::Ledger ledger;
      const std::vector<ledger::Balance> balances = replay(reader, ledger, at, run.info.started);

      findings::Origins origins(dictionary, symbols);
      const findings::Subject subject{ledger.state(), dictionary, origins, image.ending != trace::Ending::exit};
      diagnosis.examine(subject, report.processes.size());
      report.processes.push_back(report::describe_process(image, subject, balances, run.info.started));
      report.processes.back().run = report.runs.size();
      notes.add_process(run, report.processes.back(), dictionary, reader.damaged());
    }
    report.runs.push_back({run.folder, run.info});
  }
  report.findings = diagnosis.findings();
  report.notes = notes.sentences();
  return report;
}

}  // namespace tallymem::cli
