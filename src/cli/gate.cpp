#include "cli/gate.h"

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "findings/phrases.h"
#include "findings/places.h"
#include "findings/rules.h"
#include "report/scan_notes.h"

namespace tallymem::cli {
namespace {

/// A job's log may be all that is kept of it.
constexpr int most_listed = 100;
constexpr std::size_t frames_listed = 3;

void tell_what_was_not_scanned(const report::Report& report) {
  const auto has_mode = [&](trace::HostMode mode) {
    return std::ranges::any_of(report.processes, [=](const auto& each) { return each.image.header.host.mode == mode; });
  };
  const auto unscanned = std::ranges::count_if(report.processes, [](const report::Process& process) {
    return process.scans.empty() || !trace::is_at_exit(process.scans.back().occasion);
  });
  const auto lacks_registers = [](const report::Process& process) {
    return std::ranges::any_of(
        process.scans, [](const auto& scan) { return trace::is_at_exit(scan.occasion) && scan.unseen_threads != 0; });
  };
  if (has_mode(trace::HostMode::off)) {
    say("--fail-on lost sees none of the host's memory with --host off.");
  } else if (has_mode(trace::HostMode::sampled)) {
    say("--fail-on lost sees small blocks only with --host exact.");
  } else if (std::ranges::any_of(report.processes, lacks_registers)) {
    say("--fail-on lost passes, but some threads could not be stopped, and may hide a few lost blocks.");
  } else if (unscanned != 0) {
    say(fmt::format("--fail-on lost passes, but {} had no scan at the end, as after a kill or an exec.",
                    unscanned == 1 ? "1 process" : fmt::format("{} processes", unscanned)));
  }
}

}  // namespace

void Gate::fail_on(const std::string& text) {
  const std::set<std::string> named = findings::parse_kinds(text);
  on_unfreed |= strcasestr(text.c_str(), "unfreed") != nullptr;
  kinds.insert(named.begin(), named.end());
}

void Gate::suppress_from(const std::filesystem::path& file) {
  std::ranges::move(findings::read_suppressions(file), std::back_inserter(suppressions));
}

void Gate::apply(report::Report& report) const {
  std::vector<findings::Suppression> entries = suppressions;
  report.suppressed = findings::suppress(report.findings, entries);
  std::erase_if(entries, [](const findings::Suppression& entry) { return entry.is_used; });
  report.unused_suppressions = std::move(entries);
  if (!kinds.contains(std::string(findings::lost_kind))) return;
  for (findings::Finding& finding : report.findings) {
    if (finding.lost.count != 0) finding.severity = findings::Severity::problem;
  }
  std::ranges::stable_partition(report.findings, [](const findings::Finding& finding) {
    return finding.severity == findings::Severity::problem;
  });
}

bool Gate::is_closed_by(const report::Report& report) const {
  const std::string lost(findings::lost_kind);
  std::map<std::string, int> found;
  int lines_with_losses = 0;
  for (const findings::Finding& finding : report.findings) {
    const bool counts = finding.kind == "unfreed" ? on_unfreed : finding.severity == findings::Severity::problem;
    if (counts && kinds.contains(finding.kind)) ++found[finding.kind];
    if (kinds.contains(lost) && finding.lost.count != 0 && ++lines_with_losses <= most_listed)
      say(fmt::format("lost: {} {}", findings::size_text(finding.lost),
                      findings::origin_text(finding.origin, frames_listed)));
  }
  std::vector<std::string> parts;
  parts.reserve(found.size());
  for (const auto& [kind, count] : found) parts.push_back(findings::counted(count, kind + " finding"));
  if (lines_with_losses != 0) parts.push_back(findings::counted(lines_with_losses, "finding") + " with lost memory");
  const auto is_unscanned = [](const report::Process& process) {
    return report::hindrance_of(process) != trace::Hindrance::none;
  };
  if (kinds.contains(lost) && std::ranges::any_of(report.processes, is_unscanned))
    parts.emplace_back("a scan that could not show what is lost");
  if (!parts.empty()) say(fmt::format("--fail-on: {}, so the status is {}.", findings::listed(parts), gate_status));
  const bool is_whole = report.whole && std::ranges::all_of(report.processes, &report::Process::complete);
  const bool saw_device =
      std::ranges::any_of(report.processes, [](const auto& process) { return !process.devices.empty(); });
  if (parts.empty() && !kinds.empty() && !(is_whole && saw_device))
    say(is_whole ? "--fail-on passes, but no use of a GPU was seen, so at most the host was judged."
                 : "--fail-on passes, but the trace lacks events.");
  if (parts.empty() && kinds.contains(lost)) tell_what_was_not_scanned(report);
  return !parts.empty();
}

}  // namespace tallymem::cli
