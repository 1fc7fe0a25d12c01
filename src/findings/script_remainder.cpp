// What a Python program collected in one variable, in a way that no rule takes for growth. Python frees it on the way
// out, so nothing else would tell of it.
#include <map>

#include "findings/by_size.h"
#include "findings/keepers.h"
#include "findings/owner.h"
#include "findings/phrases.h"
#include "findings/rules.h"
#include "findings/tensors.h"

namespace tallymem::findings {
namespace {

constexpr std::int64_t least_items = 8;

/// Every training step has a graph, and every layer its part of it. One with this many from one stack may be many
/// steps'.
constexpr std::int64_t least_in_graph = 128;

bool is_collected(ledger::SiteId id, const HeldBy& held, const Subject& subject) {
  const ledger::Site& site = subject.state.sites[id];
  const Origin& origin = subject.origins[site.stack];
  if (subject.is_reported(id) || origin.language != trace::Language::python || origin.interpreted ||
      origin.is_loading || held.container == held.path || held.hold == trace::Hold::bounded_item)
    return false;
  if (held.hold == trace::Hold::graph) return held.amount.count >= least_in_graph && site.released_in_backward == 0;
  return held.amount.count >= least_items && purpose_of(id, subject) >= Purpose::activations;
}

}  // namespace

Findings find_collected(const Subject& subject) {
  std::map<std::pair<trace::Space, std::string>, std::vector<ledger::SiteId>> by_keeper;
  for (const auto& [id, kept] : subject.state.looks.best) {
    const std::optional<HeldBy> held = keeper_of({&id, 1}, 2 * subject.state.sites[id].swell.top.height, subject);
    if (held && is_collected(id, *held, subject)) by_keeper[{subject.book_of(id).space, held->container}].push_back(id);
  }
  Findings findings;
  for (auto& [key, sites] : by_keeper) {
    const auto height = [&](ledger::SiteId id) { return subject.state.sites[id].swell.top.height; };
    Finding finding = finding_about(*std::ranges::max_element(sites, {}, height), subject);
    for (const ledger::SiteId id : sites) finding.amount += {height(id), subject.state.sites[id].climb.top.height};
    finding.amount.bytes = std::min(finding.amount.bytes, subject.peak(finding.space));
    finding.held_by = keeper_of(sites, 0, subject);
    if (!finding.held_by || finding.amount.bytes < least_remarkable ||
        whole_to_problem * finding.amount.bytes < subject.peak(finding.space))
      continue;
    finding.severity = Severity::note;
    finding.summary = fmt::format("up to {} was collected in {}", size_text(finding.amount), finding.held_by->path);
    finding.evidence = {"Building something would explain how it rose. If a longer run holds more here, it is growth."};
    finding.remedy =
        remedy_for(*finding.held_by, finding.space == trace::Space::device) + " If it is all needed, nothing is wrong.";
    finding.sites = std::move(sites);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
