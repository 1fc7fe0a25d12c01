#include "cli/gate.h"

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "findings/phrases.h"
#include "findings/rules.h"

namespace tallymem::cli {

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
}

bool Gate::is_closed_by(const report::Report& report) const {
  std::map<std::string, int> found;
  for (const findings::Finding& finding : report.findings) {
    const bool counts = finding.severity == findings::Severity::problem || (on_unfreed && finding.kind == "unfreed");
    if (counts && kinds.contains(finding.kind)) ++found[finding.kind];
  }
  std::vector<std::string> parts;
  parts.reserve(found.size());
  for (const auto& [kind, count] : found) parts.push_back(findings::counted(count, kind + " finding"));
  if (!parts.empty()) say(fmt::format("--fail-on: {}, so the status is {}.", findings::listed(parts), gate_status));
  const bool is_whole = report.whole && std::ranges::all_of(report.processes, &report::Process::complete);
  const bool saw_device =
      std::ranges::any_of(report.processes, [](const auto& process) { return !process.devices.empty(); });
  if (parts.empty() && !kinds.empty() && !(is_whole && saw_device))
    say(is_whole ? "--fail-on passes, but no use of a GPU was seen, so at most the host was judged."
                 : "--fail-on passes, but the trace lacks events.");
  return !parts.empty();
}

}  // namespace tallymem::cli
