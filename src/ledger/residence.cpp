#include "ledger/residence.h"

#include <span>

#include "ledger/weight.h"

namespace tallymem::ledger {
namespace {

using trace::Area;
using trace::Arena;

class Reconciliation {
 public:
  Reconciliation(const State& state, const Host::Ranges& pages, const Host::Ranges& large_blocks)
      : state_(state), host_(state.host), pages_(pages), large_blocks_(large_blocks) {
    for (const ArenaUse& use : host_.arenas) arenas_[use.arena] = use;
  }

  Residence make() {
    const std::span all(host_.counted);
    for (auto stretch = all.begin(); stretch != all.end(); ++stretch) {
      if (stretch->area == Area::hole) continue;
      const auto next = std::find_if(stretch + 1, all.end(), [](const Stretch& any) { return any.area != Area::hole; });
      count(*stretch, {stretch + 1, next});
    }
    Residence residence{.time = host_.counted_at, .figure = figure_, .allocated = state_.books[host_.book].total};
    settle_arenas(residence);
    rows_[Kind::untouched] = touched_ - residence.allocated;
    for (const auto& row : rows_) {
      if (row.second != 0) residence.rows.emplace_back(row);
    }
    list_untouched(residence);
    residence.unhooked = unhooked_;
    return residence;
  }

 private:
  /// What may be resident, in one stretch, of the holdings of each sort.
  struct Cover {
    Bytes outside_arenas = 0;
    Bytes segments = 0;
    Bytes reserved = 0;
    Bytes padding = 0;
  };

  static Bytes overlap(std::uint64_t start, std::uint64_t end, const Stretch& stretch) {
    return static_cast<Bytes>(std::max(std::min(end, stretch.end), std::max(start, stretch.start)) -
                              std::max(start, stretch.start));
  }

  [[nodiscard]] static bool is_in_arena(const Holding& holding) {
    return holding.layer == trace::Layer::heap && static_cast<Arena>(holding.variable) != Arena::own_mapping;
  }

  void cover(const Host::Ranges& ranges, const Stretch& stretch, std::span<const Stretch> holes, Cover& cover) {
    auto range = ranges.upper_bound(stretch.start);
    for (range = range == ranges.begin() ? range : std::prev(range);
         range != ranges.end() && range->first < stretch.end; ++range) {
      const Holding& holding = state_.holdings[range->second];
      const std::uint64_t end = holding.key + holding.bytes;
      Bytes bytes = overlap(holding.key, end, stretch);
      while (!holes.empty() && holes.front().end <= holding.key) holes = holes.subspan(1);
      for (auto hole = holes.begin(); hole != holes.end() && hole->start < end; ++hole)
        bytes -= overlap(holding.key, end, *hole);
      if (bytes <= 0) continue;
      const Kind kind = state_.sites[holding.site].kind;
      resident_[range->second] += bytes;
      if (is_in_arena(holding)) continue;
      // A block that has its own mapping begins after a header, and leaves the rest of its last page.
      if (holding.layer == trace::Layer::heap)
        cover.padding += static_cast<Bytes>(holding.key % trace::page_bytes + -end % trace::page_bytes);
      (kind == Kind::heap_segment   ? cover.segments
       : kind == Kind::reserved_map ? cover.reserved
                                    : cover.outside_arenas) += bytes;
    }
  }

  void count(const Stretch& stretch, std::span<const Stretch> holes) {
    if (stretch.area == Area::trimmable) return static_cast<void>(arena(stretch.arena).trimmable = stretch.resident);
    Bytes rest = stretch.area == Area::apportioned ? -stretch.resident : stretch.resident;
    figure_ += rest;
    if (stretch.end > stretch.start) {
      Cover covered;
      cover(pages_, stretch, holes, covered);
      cover(large_blocks_, stretch, holes, covered);
      const auto take = [&rest](Bytes most) {
        const Bytes part = std::min(rest, most);
        rest -= part;
        return part;
      };
      touched_ += take(covered.outside_arenas);
      rows_[Kind::heap_padding] += take(covered.padding);
      arena(Arena::main).resident += take(covered.segments);
      rows_[Kind::reserved_map] += take(covered.reserved);
    }
    switch (stretch.area) {
      case Area::heap:
        arena(stretch.arena).resident += rest;
        break;
      case Area::stack:
        rows_[Kind::stacks] += rest;
        break;
      case Area::data:
        rows_[Kind::static_data] += rest;
        break;
      case Area::shared:
        rows_[Kind::shared_memory] += rest;
        break;
      case Area::files:
        rows_[Kind::files] += rest;
        break;
      case Area::recorder:
        rows_[Kind::recorder] += rest;
        break;
      case Area::apportioned:
        rows_[Kind::apportioned] += rest;
        break;
      default:
        rows_[Kind::inherited] += host_.settings.is_forked != 0 ? rest : 0;
        if (rest > unhooked_.resident) unhooked_ = {stretch.start, stretch.end, rest};
    }
  }

  ArenaUse& arena(Arena id) { return arenas_.try_emplace(id, ArenaUse{id}).first->second; }

  /// Where a census could not tell the threads' arenas apart, they are one.
  Arena as_counted(Arena id) const {
    return id != Arena::main && id != Arena::own_mapping && arenas_.contains(Arena::unknown) ? Arena::unknown : id;
  }

  void settle_arenas(Residence& residence) {
    std::map<Arena, ArenaUse> merged;
    for (const auto& [id, use] : arenas_) {
      ArenaUse& sum = merged.try_emplace(as_counted(id), ArenaUse{as_counted(id)}).first->second;
      sum.live += use.live;
      sum.padding += use.padding;
      sum.resident += use.resident;
      if (use.trimmable) sum.trimmable = sum.trimmable.value_or(0) + *use.trimmable;
    }
    merged.erase(Arena::own_mapping);
    std::map<Arena, Bytes> absent;
    for (const auto& [start, id] : large_blocks_) {
      const Holding& block = state_.holdings[id];
      if (is_in_arena(block)) absent[as_counted(static_cast<Arena>(block.variable))] += block.bytes - resident_[id];
    }
    for (auto& [id, use] : merged) {
      settle(use, absent[id], residence);
      if (use.resident != 0) residence.arenas.push_back(use);
    }
  }

  void settle(ArenaUse& use, Bytes absent, Residence& residence) {
    const Bytes in_free_blocks = std::min(use.trimmable.value_or(0), use.resident);
    const Bytes live = bounded<Bytes>(use.live.bytes - absent, 0, use.resident - in_free_blocks);
    const Bytes padding = bounded<Bytes>(use.padding, 0, use.resident - in_free_blocks - live);
    const Bytes rest = use.resident - in_free_blocks - live - padding;
    touched_ += live;
    rows_[Kind::heap_padding] += padding;
    // What was allocated before a fork, or in a way that is not seen, may well be live.
    const bool is_all_seen =
        host_.settings.is_forked == 0 && host_.settings.heap != trace::Heap::own && state_.complete;
    use.free = in_free_blocks + (is_all_seen ? rest : 0);
    rows_[Kind::free_heap] += use.free;
    if (host_.settings.is_forked != 0) rows_[Kind::inherited] += rest;
    residence.surely_free += std::max(in_free_blocks, use.free - use.live.noise());
  }

  void list_untouched(Residence& residence) {
    std::map<SiteId, Bytes> by_site;
    for (const Host::Ranges* ranges : {&pages_, &large_blocks_}) {
      for (const auto& [start, id] : *ranges) {
        const Holding& holding = state_.holdings[id];
        if (row_of(state_.sites[holding.site].kind).role == Role::allocation)
          by_site[holding.site] += holding.bytes - resident_[id];
      }
    }
    for (const auto& [site, bytes] : by_site) {
      if (bytes > 0) residence.untouched.push_back({site, {bytes}});
    }
  }

  const State& state_;
  const HostState& host_;
  const Host::Ranges& pages_;
  const Host::Ranges& large_blocks_;
  std::map<Arena, ArenaUse> arenas_;
  std::map<Kind, Bytes> rows_;
  tsl::robin_map<HoldingId, Bytes> resident_;
  Bytes figure_ = 0;
  Stretch unhooked_;
  /// The resident part of what is allocated.
  Bytes touched_ = 0;
};

}  // namespace

Residence reconcile(const State& state, const Host::Ranges& pages, const Host::Ranges& large_blocks) {
  return Reconciliation(state, pages, large_blocks).make();
}

Bytes unexplained_in(const Residence& census) {
  Bytes rest = census.figure - census.allocated;
  for (const auto& [kind, bytes] : census.rows) rest -= bytes;
  return rest;
}

Bytes surely_unexplained(const Residence& census, const State& state) {
  Bytes rest = unexplained_in(census);
  if (census.time == state.host.exit_began) return rest;
  for (const Holder& untouched : census.untouched) {
    const Heights& counts = state.sites[untouched.site].counts;
    const bool is_mostly_replaced = counts.made > 2 * counts.rises;
    rest -= is_mostly_replaced ? untouched.amount.bytes : 0;
  }
  return rest - std::max<Bytes>(state.host.most_allocated - census.allocated, 0);
}

}  // namespace tallymem::ledger
