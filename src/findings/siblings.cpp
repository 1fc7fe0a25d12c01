#include "findings/siblings.h"

#include <algorithm>

namespace tallymem::findings {
namespace {

bool is_same_statement(const Origin& one, const Origin& other) {
  const auto is_programs_own = [](const Origin& origin) {
    return !origin.own.empty() && origin.library.empty() && !origin.is_scripted();
  };
  return is_programs_own(one) && is_programs_own(other) &&
         std::ranges::equal(one.own, other.own, {}, identity_of, identity_of);
}

bool rose_along(const LeftOver& left, const LeftOver& pile) {
  const ledger::Site& site = *left.site;
  if (site.kind != pile.site->kind || site.climb.made != site.climb.top.height || left.amount.count == 0) return false;
  if (std::pair(left.amount.bytes, left.amount.count) >= std::pair(pile.amount.bytes, pile.amount.count)) return false;
  // A runtime with queues has many ways from a line to its memory, so there the release shows what lasted as long.
  if (site.queue != ledger::no_id && site.vain_release)
    return site.vain_release->time > pile.site->climb.top.when.time &&
           left.origin->identity() == pile.origin->identity();
  const bool lasted = site.now.count != 0 || site.climb.top.when.time > pile.site->climb.points.front().when.time;
  return lasted && site.book == pile.site->book && is_same_statement(*left.origin, *pile.origin);
}

}  // namespace

void add_siblings(std::vector<LeftOver>& piles, std::span<const LeftOver> others) {
  std::vector<LeftOver> siblings;
  for (const LeftOver& left : others) {
    const auto pile = std::ranges::find_if(piles, [&](const LeftOver& each) { return rose_along(left, each); });
    if (pile != piles.end()) pile->siblings.push_back(siblings.emplace_back(left).site);
  }
  std::ranges::move(siblings, std::back_inserter(piles));
}

}  // namespace tallymem::findings
