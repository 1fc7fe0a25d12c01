// The live blocks that were recorded, so that only their releases are. Nothing here takes a lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

namespace tallymem::record::host::chosen {

/// How many of them start in each small stretch of addresses. Neighbours share a line of the processor's cache.
inline constexpr int stretch_bits = 11;
extern std::uint8_t counts[1 << 20];

inline std::atomic_ref<std::uint8_t> count_at(std::uintptr_t block) {
  return std::atomic_ref(counts[(block >> stretch_bits) % std::size(counts)]);
}

/// False for nearly all other blocks.
inline bool may_have(std::uintptr_t block) { return count_at(block).load(std::memory_order_relaxed) != 0; }

/// Equal for two sizes within about 1.5% of each other, and 0 for what has none.
enum class Scale : std::uint16_t {};
Scale scale_of(std::size_t bytes);

struct Sizes {
  std::size_t least, most;
};
Sizes sizes_of(Scale scale);

/// False if there is no room for it.
[[nodiscard]] bool add(std::uintptr_t block, Scale scale);

[[nodiscard]] bool has(std::uintptr_t block);
[[nodiscard]] bool has(std::uintptr_t block, Scale scale);

/// Nothing if it was not there.
std::optional<Scale> remove(std::uintptr_t block);

/// A slot has a block's address, below its scale.
using Slot = std::atomic<std::uint64_t>;
inline constexpr int scale_shift = 48;

/// Empty beyond the last.
std::span<const Slot> table(std::size_t level);

template <class Visit>
void for_each(Visit visit) {
  for (std::size_t level = 0; !table(level).empty(); ++level) {
    for (const std::uint64_t entry : table(level)) {
      if (entry != 0) visit(entry % (std::uint64_t{1} << scale_shift), static_cast<Scale>(entry >> scale_shift));
    }
  }
}

}  // namespace tallymem::record::host::chosen
