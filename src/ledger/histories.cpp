#include "ledger/histories.h"

#include <algorithm>
#include <tuple>

namespace tallymem::ledger {
namespace {

using trace::Layer;

constexpr std::size_t max_watches = 512;
constexpr std::size_t max_tenancies = 8;
constexpr std::size_t max_shares = 4096;

}  // namespace

void Histories::begin(HoldingId id, const trace::Acquire& event) {
  if (event.layer == Layer::descriptor || event.layer == Layer::context) return;
  Holding& holding = state_.holdings[id];
  const bool is_handle = event.layer == Layer::handle || event.layer == Layer::object;
  const std::uint64_t extent = is_handle ? 1 : std::max<std::uint64_t>(event.bytes, 1);
  Tenancy tenancy{holding.site, event.key, static_cast<Bytes>(event.bytes), event.layer, event.head.time};
  for (auto watch = std::ranges::lower_bound(state_.watches, event.key, {}, &Watch::address);
       watch != state_.watches.end() && watch->address - event.key < extent; ++watch) {
    if (event.head.time > watch->until) continue;
    if (event.layer == Layer::mapping && holding.parent != no_id) {
      tenancy.site = state_.holdings[holding.parent].site;
      const auto share = std::ranges::find(state_.shares, holding.parent, &Share::holding);
      tenancy.is_shared = share != state_.shares.end();
      tenancy.token = tenancy.is_shared ? share->token : 0;
    }
    // A reservation outlasts the mappings that come and go within it.
    const auto ended = std::ranges::find_if(watch->tenancies, [](const Tenancy& any) { return any.end.has_value(); });
    if (watch->tenancies.size() >= max_tenancies) {
      watch->tenancies.erase(ended != watch->tenancies.end() ? ended : watch->tenancies.begin());
    }
    watch->tenancies.push_back(tenancy);
    ++watch->count;
    holding.has_history = true;
  }
}

template <class Visit>
void Histories::for_each_open_tenancy(const Holding& holding, trace::Nanoseconds time, Visit visit) {
  for (auto watch = std::ranges::lower_bound(state_.watches, holding.key, {}, &Watch::address);
       watch != state_.watches.end(); ++watch) {
    for (Tenancy& tenancy : watch->tenancies) {
      if (time <= watch->until && !tenancy.end && tenancy.key == holding.key && tenancy.layer == holding.layer)
        visit(tenancy);
    }
  }
}

void Histories::share(HoldingId id, const trace::Link& event) {
  Holding& holding = state_.holdings[id];
  std::vector<Share>& shares = state_.shares;
  if (holding.has_history && std::ranges::find(shares, id, &Share::holding) != shares.end()) return;
  if (shares.size() == max_shares) {
    const auto closed = std::ranges::find(shares, no_id, &Share::holding);
    if (closed == shares.end()) return;
    shares.erase(closed);
  }
  shares.push_back(
      {id, holding.site, event.other, holding.bytes, event.relation == trace::Relation::imported, event.head.time});
  holding.has_history = true;

  const auto mark = [&](Tenancy& tenancy) {
    tenancy.is_shared = true;
    tenancy.token = event.other;
  };
  for_each_open_tenancy(holding, event.head.time, mark);
  if (state_.watches.empty() || holding.children == 0) return;
  for (const Holding& mapping : state_.holdings) {
    if (mapping.parent == id && mapping.has_history) for_each_open_tenancy(mapping, event.head.time, mark);
  }
}

void Histories::end(HoldingId id, const Deed& deed, bool with_context) {
  const Holding& holding = state_.holdings[id];
  for_each_open_tenancy(holding, deed.time, [&](Tenancy& tenancy) {
    tenancy.end = deed;
    tenancy.went_with_context = with_context;
  });
  const auto share = std::ranges::find(state_.shares.rbegin(), state_.shares.rend(), id, &Share::holding);
  if (share == state_.shares.rend()) return;
  share->holding = no_id;
  share->bytes = holding.bytes;
  share->closed = deed;
}

std::vector<Watch> addresses_in_question(const State& state) {
  std::vector<Watch> watches;
  watches.reserve(state.faults.size());
  for (const Fault& fault : state.faults) watches.push_back({fault.address, fault.deed.time});
  for (const Failure& failure : state.failures) {
    if (!failure.is_request && failure.reason != trace::Reason::poisoned && watches.size() < max_watches) {
      watches.push_back({failure.key, failure.time});
    }
  }
  std::ranges::stable_sort(watches, {}, &Watch::address);
  return watches;
}

const Tenancy* last_tenancy(const Watch& watch) {
  // Memory tells more than the reservation that it was mapped into.
  const auto rank = [](const Tenancy& tenancy) {
    return std::tuple(tenancy.layer != Layer::reservation, !tenancy.end, tenancy.began);
  };
  const auto best = std::ranges::max_element(watch.tenancies, {}, rank);
  if (best == watch.tenancies.end()) return nullptr;
  const Tenancy& latest = watch.tenancies.back();
  return best->end && latest.began > best->end->time ? &latest : &*best;
}

const Tenancy* tenancy_at(const State& state, std::uint64_t address, trace::Nanoseconds time) {
  const auto watch = std::ranges::find_if(
      state.watches, [&](const Watch& any) { return any.address == address && any.until == time; });
  return watch == state.watches.end() ? nullptr : last_tenancy(*watch);
}

}  // namespace tallymem::ledger
