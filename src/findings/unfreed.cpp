#include "findings/unfreed.h"

#include <algorithm>

#include "findings/phrases.h"
#include "findings/piling.h"

namespace tallymem::findings {

std::vector<Finding> find_unfreed(const Subject& subject) {
  std::vector<LeftOver> unfreed = find_left_over(subject);
  std::erase_if(unfreed, [&](const LeftOver& left) { return left.swept_at || piles_up(left, subject); });
  const bool request_failed = std::ranges::any_of(subject.state.failures, &ledger::Failure::is_request);

  std::vector<Finding> findings;
  for (auto& [finding, largest, stacks] : group_by_site(unfreed)) {
    const std::string& library = finding.origin.library;
    finding.kind = "unfreed";
    finding.severity = Severity::note;
    finding.summary =
        fmt::format("{} in {}{}, still held at the end", size_text(finding.amount.bytes),
                    counted(finding.amount.count, largest->noun), library.empty() ? "" : " by " + library);
    if (!subject.state.complete) {
      finding.evidence = {"The trace lacks events, so these may have been released, and no leak can be shown."};
    } else if (largest->origin_lost) {
      finding.evidence = {"The trace does not say for certain who made them, so no leak can be shown."};
    } else if (finding.origin.by_allocator) {
      finding.evidence = {
          fmt::format("{} keeps memory to hand out again; how much of it was in use is not recorded.", library)};
    } else if (const ledger::Climb& climb = largest->site->climb; climb.steps > 1) {
      finding.evidence = {
          fmt::format("One stack's count rose to {} in {} steps, in a way that set-up or a cache would "
                      "explain. If the program no longer had their pointers, they were lost.",
                      climb.top.count, climb.steps)};
    } else {
      finding.evidence = {"No pile was seen to keep rising here as the program went on."};
    }
    finding.remedy = request_failed
                         ? "The driver takes it back when the process ends, but a request failed before then."
                         : "The driver takes it back when the process ends.";
    if (library.empty()) finding.remedy += fmt::format(" To have it back sooner, call {}.", largest->release_call);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
