#include "record/host/chosen.h"

#include <bit>

#include "record/core/sys.h"
#include "record/core/text.h"

namespace tallymem::record::host::chosen {

std::uint8_t counts[1 << 20];

namespace {

constexpr auto relaxed = std::memory_order_relaxed;

constexpr int scale_bits = 6;
constexpr std::size_t ways = 8;

/// Each table is four times the one before, and is made when a bucket is full in all of those.
constexpr std::size_t first_buckets = 512;
std::atomic<Slot*> tables[9];

constexpr std::size_t buckets_of(std::size_t level) { return first_buckets << 2 * level; }

std::span<Slot> bucket_in(Slot* table, std::size_t level, std::uintptr_t block) {
  return {table + mix(mix(level, block), 0) % buckets_of(level) * ways, ways};
}

Slot* make_table(std::size_t level) {
  Slot* made = map_array<Slot>(buckets_of(level) * ways);
  Slot* other = nullptr;
  if (made == nullptr || tables[level].compare_exchange_strong(other, made)) return made;
  sys(SYS_munmap, made, buckets_of(level) * ways * sizeof(Slot));
  return other;
}

Slot* find(std::uintptr_t block) {
  for (std::size_t level = 0; block != 0 && level < std::size(tables) && tables[level] != nullptr; ++level) {
    for (Slot& slot : bucket_in(tables[level], level, block)) {
      if (slot.load(relaxed) % (std::uint64_t{1} << scale_shift) == block) return &slot;
    }
  }
  return nullptr;
}

/// A count that has reached its limit stays there.
void change_count(std::uintptr_t block, int change) {
  const std::atomic_ref count = count_at(block);
  std::uint8_t was = count.load(relaxed);
  while (was != UINT8_MAX && !count.compare_exchange_weak(was, static_cast<std::uint8_t>(was + change), relaxed)) {
  }
}

}  // namespace

Scale scale_of(std::size_t bytes) {
  const int shift = std::max(static_cast<int>(std::bit_width(bytes)) - 1 - scale_bits, 0);
  return static_cast<Scale>((static_cast<std::size_t>(shift) << scale_bits) + (bytes >> shift));
}

Sizes sizes_of(Scale scale) {
  const int number = static_cast<int>(scale), shift = std::max((number >> scale_bits) - 1, 0);
  const auto least = static_cast<std::size_t>(number - (shift << scale_bits)) << shift;
  return {least, least + (std::size_t{1} << shift) - 1};
}

std::span<const Slot> table(std::size_t level) {
  const Slot* slots = level < std::size(tables) ? tables[level].load() : nullptr;
  return {slots, slots != nullptr ? buckets_of(level) * ways : 0};
}

bool add(std::uintptr_t block, Scale scale) {
  const std::uint64_t entry = static_cast<std::uint64_t>(scale) << scale_shift | block;
  for (std::size_t level = 0; level < std::size(tables) && block >> scale_shift == 0; ++level) {
    Slot* table = tables[level] != nullptr ? tables[level].load() : make_table(level);
    if (table == nullptr) break;
    for (Slot& slot : bucket_in(table, level, block)) {
      if (std::uint64_t none = 0; slot.load(relaxed) != 0 || !slot.compare_exchange_strong(none, entry, relaxed))
        continue;
      change_count(block, 1);
      return true;
    }
  }
  return false;
}

bool has(std::uintptr_t block) { return may_have(block) && find(block) != nullptr; }

bool has(std::uintptr_t block, Scale scale) {
  const Slot* slot = find(block);
  return slot != nullptr && static_cast<Scale>(slot->load(relaxed) >> scale_shift) == scale;
}

std::optional<Scale> remove(std::uintptr_t block) {
  for (Slot* slot = nullptr; (slot = find(block)) != nullptr;) {
    std::uint64_t entry = slot->load(relaxed);
    if (entry % (std::uint64_t{1} << scale_shift) != block || !slot->compare_exchange_strong(entry, 0, relaxed))
      continue;
    change_count(block, -1);
    return static_cast<Scale>(entry >> scale_shift);
  }
  return std::nullopt;
}

}  // namespace tallymem::record::host::chosen
