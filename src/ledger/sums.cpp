#include "ledger/sums.h"

#include <map>
#include <queue>
#include <random>
#include <utility>

#include "ledger/level.h"
#include "ledger/weight.h"

namespace tallymem::ledger {
namespace {

using trace::Layer;

/// With fewer left of a site, a release would move it by too large a part.
constexpr std::size_t least_left = 1024;

/// Nothing else may name it, or depend on where it lies.
bool can_be_summed(const Holding& holding, const State& state) {
  if (!holding.keyed || holding.handles != 1 || holding.children != 0 || holding.descriptors != 0 ||
      holding.owner != no_id || holding.has_history || holding.is_held)
    return false;
  const Site& site = state.sites[holding.site];
  const KindRow& row = row_of(site.kind);
  if (site.book == state.host.book) return !is_range(holding);
  return (holding.layer == Layer::address || holding.layer == Layer::object) && row.standing != Standing::borrowed &&
         (row.role == Role::allocation || row.role == Role::overhead);
}

class Summer {
 public:
  explicit Summer(State& state) : state_(state), random_(state.summed) {}

  /// Always joins the two lightest, so that no sum comes to be much of its site.
  void reduce(const std::vector<HoldingId>& group, std::size_t most) {
    if (group.size() <= most) return;
    using Entry = std::tuple<double, std::uint32_t, HoldingId>;
    const auto entry = [this](HoldingId id) {
      return Entry(weight(amount_of(state_.holdings[id], state_)), random_(), id);
    };
    std::vector<Entry> entries(group.size());
    std::ranges::transform(group, entries.begin(), entry);
    std::priority_queue lightest(std::greater<>{}, std::move(entries));
    while (lightest.size() > most) {
      const HoldingId first = std::get<2>(lightest.top());
      lightest.pop();
      const HoldingId second = std::get<2>(lightest.top());
      lightest.pop();
      lightest.push(entry(join(first, second)));
    }
  }

  void drop_unused_sums() {
    std::vector<Sum> used;
    const auto keep = [&](Holding& holding) {
      if (holding.sum != no_id) used.push_back(state_.sums[std::exchange(holding.sum, used.size())]);
    };
    std::ranges::for_each(state_.holdings, keep);
    for (Book& book : state_.books) std::ranges::for_each(book.swept, keep);
    state_.sums = std::move(used);
  }

 private:
  static double weight(const Amount& amount) { return static_cast<double>(amount.bytes + amount.count); }

  [[nodiscard]] Sum sum_of(const Holding& holding) const {
    const Amount amount = amount_of(holding, state_);
    return {amount, holding.layer == Layer::heap ? padding_of(holding, amount.count, state_) : 0};
  }

  /// Gives the one that stays.
  HoldingId join(HoldingId first, HoldingId second) {
    Sum sum = sum_of(state_.holdings[first]);
    const Sum more = sum_of(state_.holdings[second]);
    if (std::uniform_real_distribution(0.0, 1.0)(random_) * (weight(sum.amount) + weight(more.amount)) <
        weight(more.amount))
      std::swap(first, second);
    sum.amount += more.amount;
    sum.padding += more.padding;
    Holding& kept = state_.holdings[first];
    if (kept.sum == no_id) kept.sum = static_cast<std::uint32_t>(state_.sums.size()), state_.sums.emplace_back();
    state_.sums[kept.sum] = sum;
    if (kept.layer == Layer::address) {
      state_.pools.segments.erase(kept.key);
      state_.pools.segments.erase(state_.holdings[second].key);
    }
    if (kept.parent != no_id) --state_.holdings[kept.parent].children;
    if (second < state_.past.tenants.size() && std::exchange(state_.past.tenants[second], {}).site != no_id)
      state_.past.is_partial = true;
    state_.holdings[second] = {};
    state_.free_slots.push_back(second);
    ++state_.summed;
    return first;
  }

  State& state_;
  std::mt19937_64 random_;
};

}  // namespace

void sum_holdings(State& state, std::size_t most) {
  const std::size_t live = state.holdings.size() - state.free_slots.size();
  if (live <= most) return;
  using Likeness = std::tuple<SiteId, Layer, HoldingId, trace::ContextId, std::uint32_t, bool, bool, bool, bool>;
  std::map<Likeness, std::vector<HoldingId>> groups;
  std::size_t others = live;
  for (HoldingId id = 0; id < state.holdings.size(); ++id) {
    const Holding& its = state.holdings[id];
    if (!can_be_summed(its, state)) continue;
    const std::uint32_t arena = its.layer == Layer::heap ? its.variable : 0;
    groups[{its.site, its.layer, its.parent, its.context, arena, its.is_overwritten, its.is_lost, its.is_excused,
            its.was_called_lost}]
        .push_back(id);
    --others;
  }
  std::vector<std::uint64_t> sizes;
  sizes.reserve(groups.size());
  for (const auto& [likeness, group] : groups) sizes.push_back(group.size());
  const std::size_t level = std::max(level_for(std::move(sizes), most - std::min(most, others)), least_left);
  Summer summer(state);
  for (const auto& [likeness, group] : groups) summer.reduce(group, level);
  summer.drop_unused_sums();
}

}  // namespace tallymem::ledger
