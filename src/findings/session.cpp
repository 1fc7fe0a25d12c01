// Memory that only an interactive session's own records keep: its last traceback, or its history of results.
#include <map>

#include "findings/by_size.h"
#include "findings/keepers.h"
#include "findings/owner.h"
#include "findings/phrases.h"
#include "findings/rules.h"
#include "ledger/looks.h"

namespace tallymem::findings {
namespace {

using trace::Hold;

struct Pinned {
  ledger::Kept kept;
  std::map<ledger::SiteId, Bytes> sites;
};

std::map<std::pair<trace::Space, Hold>, Pinned> pinned_in(const ledger::Look& look, const Subject& subject) {
  std::map<std::pair<trace::Space, Hold>, Pinned> all;
  for (const auto& [site, kept] : look.sites) {
    for (const auto& [keeper, amount] : kept) {
      const std::vector<trace::Keeper> path = subject.dictionary.path(keeper);
      if (path.empty() || (path.front().hold != Hold::last_error && path.front().hold != Hold::history) ||
          subject.is_reported(site) || subject.origins[subject.state.sites[site].stack].is_loading)
        continue;
      Pinned& pinned = all[{subject.book_of(site).space, path.front().hold}];
      pinned.kept[keeper] += amount;
      pinned.sites[site] += amount.bytes;
    }
  }
  return all;
}

}  // namespace

Findings find_kept_by_session(const Subject& subject) {
  const ledger::LookState& looks = subject.state.looks;
  Findings findings;
  if (!looks.is_interactive) return findings;
  for (const ledger::Look* look : {&looks.at_failure, &looks.before_failure, &looks.after_failure, &looks.last}) {
    for (const auto& [key, pinned] : pinned_in(*look, subject)) {
      const auto [space, hold] = key;
      const auto largest = std::ranges::max_element(pinned.sites, {}, [](const auto& entry) { return entry.second; });
      Finding finding = finding_about(largest->first, subject);
      for (const auto& [keeper, amount] : pinned.kept) finding.amount += amount;
      finding.owner = hold == Hold::history ? "the output history" : "the last traceback";
      const auto is_same = [&](const Finding& told) {
        return told.owner == finding.owner && told.space == finding.space;
      };
      if (finding.amount.bytes < least_remarkable || std::ranges::any_of(findings, is_same)) continue;
      const bool was_in_the_way = look == &looks.at_failure || look == &looks.before_failure;
      finding.held_by = largest_keepers(pinned.kept, subject).front();
      finding.summary = fmt::format("{} was kept by nothing but {}{}", size_text(finding.amount), finding.owner,
                                    was_in_the_way ? " when memory ran short" : "");
      finding.evidence = {
          fmt::format("{} of it was held by {}.", size_text(finding.held_by->amount), finding.held_by->path)};
      finding.remedy = remedy_for(*finding.held_by, false);
      finding.severity = problem_if(whole_to_problem * finding.amount.bytes >= subject.peak(space) &&
                                    (was_in_the_way || finding.amount.bytes >= least_problem));
      for (const auto& [site, bytes] : pinned.sites) finding.sites.push_back(site);
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace tallymem::findings
