#include "findings/by_size.h"
#include "findings/phrases.h"
#include "findings/piles.h"
#include "findings/piling.h"
#include "findings/rules.h"
#include "findings/siblings.h"

namespace tallymem::findings {
namespace {

/// To keep an event or a few bytes for each step, and release them at the end, is bookkeeping.
constexpr Bytes least_released = 8 << 20;

/// As with siblings, but a runtime with queues may take the memory later, so only its release tells.
bool rose_along(const LeftOver& left, const LeftOver& pile) {
  const ledger::Site& site = *left.site;
  return site.kind == pile.site->kind && site.climb.made == site.climb.top.height && site.vain_release &&
         site.vain_release->time > pile.site->climb.top.when.time && left.origin->identity() == pile.origin->identity();
}

LeftOver at_its_top(LeftOver left) {
  left.amount = {left.most, left.site->climb.top.height};
  return left;
}

void tell_of_release(Finding& finding, const LeftOver& left, const Subject& subject) {
  if (finding.blame == Blame::program && is_regrown(*left.site)) {
    finding.evidence.insert(finding.evidence.begin(),
                            "Each is replaced by a larger one; the figures count all that are live at once.");
    finding.remedy =
        "It is no leak, and a longer run needs more. Bound what it holds; to spare the second copy, reserve addresses "
        "once with cuMemAddressReserve and map more as it grows.";
  } else if (left.site->kind == ledger::Kind::sycl_buffer) {
    finding.remedy =
        "It is no leak, and a longer run needs more. The program keeps a copy of each buffer, as in a container: "
        "keep only the last few, or write into one buffer again.";
  } else if (finding.blame == Blame::program) {
    finding.remedy = fmt::format(
        "It is no leak, and a longer run needs more. Keep only the last few, or move older ones to the host or to "
        "disk, and release each with {}.",
        owner_of(left.id, subject).release_call);
  }
}

}  // namespace

Findings find_growth(const Subject& subject) {
  std::vector<LeftOver> rising;
  std::vector<LeftOver> gone;
  std::vector<LeftOver> others;
  for (LeftOver& left : find_left_over(subject)) {
    if (piles_up(left, subject)) {
      rising.push_back(std::move(left));
    } else if (left.most >= (left.space == trace::Space::host ? least_remarkable : least_released) &&
               rose_until_released(left, subject)) {
      gone.push_back(at_its_top(std::move(left)));
    } else {
      others.push_back(std::move(left));
    }
  }
  add_siblings(rising, others);
  std::erase_if(others,
                [](const LeftOver& left) { return left.site->queue == ledger::no_id && left.amount.count != 0; });
  std::ranges::transform(others, others.begin(), at_its_top);
  add_siblings(gone, others);
  for (const LeftOver& left : others) {
    const auto is_its_pile = [&](const LeftOver& pile) { return rose_along(left, pile); };
    if (left.site->queue != ledger::no_id && std::ranges::any_of(gone, is_its_pile)) rising.push_back(left);
  }
  std::set<ledger::SiteId> released;
  for (LeftOver& left : gone) released.insert(rising.emplace_back(std::move(left)).id);
  drop_parts(rising);

  Findings findings;
  for (const LeftOverGroup& group : group_by_site(rising, subject)) {
    const bool was_released = released.contains(group.largest->id) && group.largest->sight.end;
    Finding finding = describe_pile(group, subject,
                                    was_released      ? "rising with every step until the program's end"
                                    : subject.cut_off ? "piling up where the trace ends"
                                                      : "piling up and held to the end");
    if (was_released) tell_of_release(finding, *group.largest, subject);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tallymem::findings
