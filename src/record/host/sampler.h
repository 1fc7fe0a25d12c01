// Chooses the blocks to record: each byte that a thread allocates has the same chance to be the one that picks its
// block, whatever came before.
#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/format.h"

namespace tallymem::record::host {

inline constexpr std::uint32_t sample_bytes = trace::usual_sample_bytes;

/// Blocks of this size are always recorded. From there on, glibc may give a block a mapping of its own.
inline constexpr std::uint32_t large_bytes = 128 << 10;

struct Sampler {
  std::int64_t left;     // until the next sample
  std::uint64_t random;  // 0 until the thread's first allocation
};
extern constinit thread_local Sampler sampler;

/// False for nearly all blocks. Otherwise `is_chosen` decides.
inline bool may_be_chosen(std::size_t bytes) {
  return bytes >= large_bytes || (sampler.left -= static_cast<std::int64_t>(bytes)) < 0;
}
bool is_chosen(std::size_t bytes);

void seed_sampling(std::uint64_t seed);

}  // namespace tallymem::record::host
