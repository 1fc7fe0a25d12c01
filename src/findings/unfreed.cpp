#include <algorithm>

#include "findings/left_over.h"
#include "findings/phrases.h"
#include "findings/piles.h"
#include "findings/rules.h"

namespace tallymem::findings {
namespace {

bool is_worth_a_note(const LeftOver& left) {
  const bool is_memory = row_of(left.site->kind).role == ledger::Role::allocation &&
                         row_of(left.site->kind).standing != ledger::Standing::borrowed;
  return left.amount.count != 0 && left.amount.bytes != 0 && !left.swept_at && (is_memory || left.is_object());
}

std::string why_no_leak(const LeftOver& left, const Subject& subject) {
  if (!subject.state.complete)
    return "The trace lacks events, so these may have been released, and no leak can be shown.";
  if (left.origin_lost) return "The trace does not say for certain who made them, so no leak can be shown.";
  if (left.origin->by_allocator && !left.is_object()) {
    return fmt::format("{} keeps memory to hand out again; how much of it was in use is not recorded.",
                       left.origin->library);
  }
  if (const ledger::Climb& climb = left.site->climb; climb.steps > 1) {
    return fmt::format(
        "One stack's count rose to {} in {} steps, in a way that set-up or a cache would explain. If the program no "
        "longer had their pointers, they were lost.",
        climb.top.height, climb.steps);
  }
  return "No pile was seen to keep rising here as the program went on.";
}

}  // namespace

Findings find_unfreed(const Subject& subject) {
  std::vector<LeftOver> unfreed = find_left_over(subject);
  std::erase_if(unfreed, [&](const LeftOver& left) {
    return !is_worth_a_note(left) ||
           std::ranges::any_of(left.parts, [&](auto part) { return subject.is_reported(part); });
  });
  drop_parts(unfreed);
  const bool request_failed = std::ranges::any_of(subject.state.failures, &ledger::Failure::is_request);

  Findings findings;
  for (LeftOverGroup& group : group_by_site(unfreed, subject)) {
    const LeftOver& left = *group.largest;
    const Owner owner = owner_of(left.id, subject);
    Finding& finding = group.finding;
    finding.severity = Severity::note;
    finding.summary = amount_text(group, subject) + ", still held at the end";
    if (left.overwritten.count > 1 && left.origin->library.empty())
      finding.summary += " (they all went through one variable, so they are lost unless they were copied)";
    finding.evidence = {why_no_leak(left, subject)};
    finding.remedy = request_failed
                         ? "The driver takes it back when the process ends, but a request failed before then."
                         : "The driver takes it back when the process ends.";
    if (left.origin->library.empty())
      finding.remedy += fmt::format(" To have it back sooner, call {}.", owner.release_call);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
