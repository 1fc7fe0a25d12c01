#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// Where the blocks lay in the segments of a book's pools, at one moment.
struct PoolMap {
  struct Block {
    std::uint64_t address = 0;
    Bytes bytes = 0;
    /// Its site, until a report numbers those anew.
    std::uint32_t part = 0;
  };

  /// Segments that follow each other in virtual memory are one, since a block can span them.
  struct Span {
    std::uint64_t address = 0;
    Bytes bytes = 0;
    std::vector<Block> blocks;
  };

  trace::Nanoseconds time = 0;
  /// Of a failure, a peak or the end.
  bool is_landmark = false;
  std::vector<Span> spans;
};

/// Gives the map the spans of a book as it stands.
inline void fill_map(PoolMap& map, const State& state, BookId book) {
  bool may_join = false;
  for (const auto& [address, segment] : state.pools.segments) {
    const Site& site = state.sites[state.holdings[segment.memory].site];
    if (site.book != book || (site.kind != Kind::cached && site.kind != Kind::fragmented)) continue;
    const bool is_mapping = segment.holding != segment.memory;
    if (!may_join || !is_mapping || map.spans.back().address + map.spans.back().bytes != address)
      map.spans.push_back({address});
    may_join = is_mapping;
    map.spans.back().bytes += segment.bytes;
    const auto& blocks = state.pools.blocks;
    for (auto next = blocks.lower_bound(address);
         next != blocks.end() && next->first - address < static_cast<std::uint64_t>(segment.bytes); ++next) {
      const Holding& block = state.holdings[next->second];
      map.spans.back().blocks.push_back({next->first, block.bytes, block.site});
    }
  }
}

}  // namespace tallymem::ledger
