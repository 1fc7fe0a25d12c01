// The lives of frameworks' blocks. A segment in which one appears is the pool's from then on: its bytes are cached
// while it has no block, and otherwise they are its blocks' or fragmented.
#include "ledger/holdings.h"

namespace tallymem::ledger {
namespace {

using trace::Layer;

bool is_pooled(Kind kind) { return kind == Kind::cached || kind == Kind::fragmented; }

/// The first of a map's ranges that ends after `start`.
template <class Map, class SizeOf>
auto first_from(Map& ranges, std::uint64_t start, SizeOf size_of) {
  auto next = ranges.upper_bound(start);
  const bool starts_within = next != ranges.begin() && start - std::prev(next)->first <
                                                           static_cast<std::uint64_t>(size_of(std::prev(next)->second));
  return starts_within ? std::prev(next) : next;
}

}  // namespace

void Holdings::add_segment(HoldingId id) {
  const Holding& holding = state_.holdings[id];
  const HoldingId memory = holding.layer == Layer::mapping   ? holding.parent
                           : holding.layer == Layer::address ? id
                                                             : no_id;
  if (memory == no_id || !holding.keyed || holding.sum != no_id ||
      row_of(kind_of(state_.holdings[memory])).role != Role::allocation)
    return;
  state_.pools.segments.try_emplace(holding.key, Segment{id, memory, state_.holdings[memory].bytes});
}

void Holdings::drop_segment(HoldingId id) {
  const auto segment = state_.pools.segments.find(state_.holdings[id].key);
  if (segment == state_.pools.segments.end() || segment->second.holding != id) return;
  drop_blocks(segment->first, segment->second.bytes);
  state_.pools.segments.erase(segment);
}

void Holdings::drop_blocks(std::uint64_t start, Bytes bytes) {
  auto& blocks = state_.pools.blocks;
  auto next = first_from(blocks, start, [this](HoldingId id) { return state_.holdings[id].bytes; });
  while (next != blocks.end() && next->first < start + bytes) drop_block((next++)->second);
}

bool Holdings::use_segments(std::uint64_t start, Bytes bytes, int sign, trace::NameId framework) {
  auto& segments = state_.pools.segments;
  bool has_taken_one = false;
  const std::uint64_t end = start + bytes;
  for (auto next = first_from(segments, start, [](const Segment& any) { return any.bytes; });
       next != segments.end() && next->first < end; ++next) {
    Segment& segment = next->second;
    Holding& memory = state_.holdings[segment.memory];
    const Bytes before = segment.used;
    segment.used +=
        sign * static_cast<Bytes>(std::min(end, next->first + segment.bytes) - std::max(start, next->first));
    if (before != 0 && segment.used != 0) {
      books_.charge(memory.site, before - segment.used);
      continue;
    }
    has_taken_one |= !is_pooled(kind_of(memory));
    books_.charge(memory.site, before - memory.bytes, -1);
    memory.site =
        books_.site(state_.sites[memory.site].book, segment.used != 0 ? Kind::fragmented : Kind::cached, {}, framework);
    books_.charge(memory.site, memory.bytes - segment.used, 1);
  }
  return has_taken_one;
}

void Holdings::acquire_block(const trace::Acquire& event, const Lane& lane) {
  PoolState& pools = state_.pools;
  if (!std::exchange(pools.is_in_use, true)) {
    for (HoldingId id = 0; id < state_.holdings.size(); ++id) add_segment(id);
  }
  if (const HoldingId stale = keys_.find(Layer::pooled, event.key); stale != no_id) drop_block(stale);
  const std::uint64_t start = event.parent;
  auto next = first_from(pools.segments, start, [](const Segment& any) { return any.bytes; });
  if (next == pools.segments.end() || next->first > start || event.bytes == 0) return;
  const Holding memory = state_.holdings[next->second.memory];
  const BookId book = state_.sites[memory.site].book;
  // It lies in segments that follow each other, as far as those go.
  std::uint64_t end = next->first;
  for (; next != pools.segments.end() && next->first == end && end < start + event.bytes &&
         state_.sites[state_.holdings[next->second.memory].site].book == book;
       ++next)
    end += next->second.bytes;
  const auto bytes = static_cast<Bytes>(std::min(event.bytes, end - start));
  drop_blocks(start, bytes);

  const SiteId site = books_.site(book, Kind::tensor, event.stack, event.call);
  const HoldingId id = store({.key = event.key,
                              .bytes = bytes,
                              .site = site,
                              .thread = lane.thread,
                              .handles = 1,
                              .context = memory.context,
                              .layer = Layer::pooled});
  add_key(id);
  pools.blocks[start] = id;
  if (event.key != start) pools.addresses[id] = start;
  const bool has_taken_segment = use_segments(start, bytes, 1, event.call);
  books_.charge(site, bytes, 1);
  books_.note_made(site, lane.thread, 0);
  books_.keep_if_fullest(book);
  // The peak may have been kept in the instant before the new segment had its block.
  has_taken_segment ? books_.keep_unless_lower(book) : books_.keep_if_highest(book);
}

void Holdings::drop_block(HoldingId id) {
  Holding& block = state_.holdings[id];
  const auto elsewhere = state_.pools.addresses.extract(id);
  const std::uint64_t start = elsewhere ? elsewhere.mapped() : block.key;
  books_.charge(block.site, -block.bytes, -1);
  use_segments(start, block.bytes, -1, state_.sites[block.site].call);
  state_.pools.blocks.erase(start);
  drop_key(block);
  block = {};
  state_.free_slots.push_back(id);
}

Holding* Holdings::find_memory(std::uint64_t address) {
  if (const auto block = state_.pools.blocks.find(address); block != state_.pools.blocks.end())
    return &state_.holdings[block->second];
  Holding* holding = find(Layer::address, address);
  return holding != nullptr && !is_pooled(kind_of(*holding)) ? holding : nullptr;
}

Holding* Holdings::find_sighted(std::uint64_t address) {
  if (Holding* block = find(Layer::pooled, address)) return block;
  if (Holding* holding = find(Layer::address, address)) return is_pooled(kind_of(*holding)) ? nullptr : holding;
  if (Holding* block = find(Layer::heap, address)) return block;
  const auto pages = first_from(host_.pages(), address, [this](HoldingId id) { return state_.holdings[id].bytes; });
  return pages != host_.pages().end() && pages->first <= address ? &state_.holdings[pages->second] : nullptr;
}

}  // namespace tallymem::ledger
