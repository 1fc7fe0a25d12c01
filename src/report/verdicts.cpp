#include "report/page.h"

namespace tallymem::report {
namespace {

using findings::counted;
using findings::Finding;
using findings::origin_text;
using findings::size_text;

class Verdicts : Page {
 public:
  Verdicts(const Report& report, const Limits& limits) : Page(report, limits) {}

  std::string write() {
    numbered_findings();
    failures();
    faults();
    return std::move(text_);
  }

  std::string write_suppressions() {
    suppressions();
    return std::move(text_);
  }

 private:
  void numbered_findings() {
    const auto problems = static_cast<std::size_t>(std::ranges::count_if(report_.findings, is_problem));
    std::size_t number = 0;
    const auto show = [&](const Finding& finding) {
      blank();
      line(3, "{}. {}: {}{}", ++number, title_of(finding) + (is_problem(finding) ? "" : ", as a note"), finding.summary,
           processes_text(report_, finding));
      if (has_place(finding))
        line(6, "   {}", origin_text(finding.origin, finding.callers.empty() ? limits_.frames : 1));
      callers(finding.callers, 5);
      each(finding.evidence, limits_.evidence, [this](const std::string& sentence) { line(3, "   {}", sentence); });
      line(3, "   {}", finding.remedy);
    };
    each(std::span(report_.findings).first(problems), limits_.problems, show);
    more(problems, limits_.problems);
    each(std::span(report_.findings).subspan(problems), limits_.remarks, show);
    if (problems == 0 && limits_.remarks == 0) largest_notes();
    if (const auto& odd = report_.odd_peak) {
      blank();
      line(2, "Rank {} differs: it peaked at {} of device memory, and no other at more than {}.", odd->rank,
           size_text(odd->bytes), size_text(odd->others));
    }
  }

  /// The largest of each kind. The balance has the overhead.
  void largest_notes() {
    std::set<std::string> kinds{"overhead"};
    for (const Finding& note : report_.findings) {
      if (!kinds.insert(note.kind).second) continue;
      if (kinds.size() == 2) blank();
      const bool is_collected = note.held_by && !note.held_by->is_native;
      line(2, "{}: {}{}.",
           note.kind == "unfreed" ? (is_collected ? "As a note" : "The largest remainder")
                                  : title_of(note) + ", as a note",
           note.summary, has_place(note) ? ", " + origin_text(note.origin) : "");
      const Bytes peak = report_.processes[*note.processes.begin()].peaks[static_cast<std::size_t>(note.space)];
      if ((note.kind == "slack" || note.kind == "backlog" || note.kind == "idle" || is_collected) &&
          4 * note.amount.bytes >= peak)
        line(2, "  {}", note.remedy);
    }
  }

  void failures() {
    std::vector<std::pair<const Process*, const Failure*>> failed;
    for (const Process& process : report_.processes) {
      for (const Failure& entry : process.failures) {
        const bool has_finding = entry.failure.reason == trace::Reason::exhausted ||
                                 (!entry.failure.is_request && !poisons(entry) && process.complete);
        if (!has_finding || limits_.failures == all) failed.emplace_back(&process, &entry);
      }
    }
    if (failed.empty()) return;
    std::ranges::stable_partition(failed, [](const auto& entry) { return poisons(*entry.second); });
    blank();
    each(failed, limits_.failures, [this](const auto& entry) {
      const auto& [failure, call, error, seconds, origin] = *entry.second;
      const std::string result = error.empty() ? std::to_string(failure.code) : error;
      if (poisons(*entry.second)) {
        return line(
            2,
            "Failed: {} returned {}{}, {}. A kernel had faulted before then, so every later call in the context "
            "failed too. compute-sanitizer finds such a kernel.",
            call, result, in_process(*entry.first), origin_text(origin, limits_.frames));
      }
      const std::string what = !failure.is_request  ? fmt::format(" of {:#x}", failure.key)
                               : failure.bytes != 0 ? " for " + size_text(static_cast<double>(failure.bytes))
                                                    : "";
      line(2, "Failed: {}{} returned {}{}{}, {}", call, what, result,
           failure.count > 1 ? fmt::format(" ({} times)", failure.count) : "", in_process(*entry.first),
           origin_text(origin, limits_.frames));
    });
    more(failed.size(), limits_.failures);
  }

  /// Crashes that no finding tells of.
  void faults() {
    std::vector<const Process*> crashed;
    for (const Process& process : report_.processes) {
      if (process.faults.empty() || process.faults.back().is_in_gpu_memory) continue;
      if (process.faults.back().fault.is_fatal || process.image.status == process.faults.back().fault.signal)
        crashed.push_back(&process);
    }
    if (!crashed.empty()) blank();
    each(crashed, limits_.failures, [this](const Process* process) {
      const auto& [fault, deed, is_in_gpu_memory] = process->faults.back();
      line(2, "Crashed: {}{}{}, {}. The GPU's driver never gave that process the address {:#x}.",
           signal_name(fault.signal), in_process(*process), deed.call.empty() ? "" : " during " + deed.call,
           origin_text(deed.origin, limits_.frames), fault.address);
    });
    more(crashed.size(), limits_.failures);
  }

  void suppressions() {
    if (report_.suppressed.empty() && report_.unused_suppressions.empty()) return;
    blank();
    if (!report_.suppressed.empty() && limits_.remarks != all)
      line(2, "Suppressed: {}.", counted(report_.suppressed.size(), "finding"));
    each(report_.suppressed, limits_.remarks, [this](const Finding& finding) {
      line(2, "Suppressed: {}: {}, {}.", title_of(finding), finding.summary, origin_text(finding.origin));
    });
    for (const findings::Suppression& entry : report_.unused_suppressions)
      line(2, "Unused suppression: {}:{}: {}", entry.file, entry.line, entry.text);
  }
};

}  // namespace

std::string verdicts_text(const Report& report, const Limits& limits) { return Verdicts(report, limits).write(); }

std::string suppressions_text(const Report& report, const Limits& limits) {
  return Verdicts(report, limits).write_suppressions();
}

}  // namespace tallymem::report
