// The live blocks that were recorded, so that only their releases are. Nothing here takes a lock.
#pragma once

#include <atomic>
#include <cstdint>

namespace tallymem::record::host::chosen {

/// How many of them start in each small stretch of addresses. Neighbours share a line of the processor's cache.
inline constexpr int stretch_bits = 11;
extern std::uint8_t counts[1 << 20];

inline std::atomic_ref<std::uint8_t> count_at(std::uintptr_t block) {
  return std::atomic_ref(counts[(block >> stretch_bits) % std::size(counts)]);
}

/// False for nearly all other blocks.
inline bool may_have(std::uintptr_t block) { return count_at(block).load(std::memory_order_relaxed) != 0; }

/// Equal for two large sizes within about 1.5% of each other, and 0 for small ones.
enum class Scale : std::uint16_t {};
Scale scale_of(std::size_t bytes);

/// False if there is no room for it.
[[nodiscard]] bool add(std::uintptr_t block, Scale scale);

[[nodiscard]] bool has(std::uintptr_t block);
[[nodiscard]] bool has(std::uintptr_t block, Scale scale);

/// Whether it was there.
bool remove(std::uintptr_t block);

}  // namespace tallymem::record::host::chosen
