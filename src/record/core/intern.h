#pragma once

#include <atomic>
#include <cstdint>

#include "record/core/sys.h"

namespace tallymem::record {

/// Gives each distinct 64-bit hash a small id, without a lock. Only the pages that are used take memory.
template <std::size_t Slots>
class InternTable {
 public:
  struct Result {
    std::uint32_t id;  // from 1 to Slots - 1; 0 when the table is full
    bool is_new;
  };

  Result intern(std::uint64_t hash) {
    hash &= ~written;
    hash |= hash == 0;
    for (std::size_t probe = 0; probe < max_probes; ++probe) {
      const auto slot = static_cast<std::uint32_t>((hash + probe) % Slots);
      if (slot == 0) continue;
      const std::atomic_ref entry(hashes_[slot]);
      std::uint64_t found = entry.load(std::memory_order_relaxed);
      if (found == 0 && entry.compare_exchange_strong(found, hash, std::memory_order_relaxed)) {
        used_.store(true, std::memory_order_relaxed);
        return {slot, true};
      }
      if ((found & ~written) == hash) return {slot, false};
    }
    return {0, false};
  }

  /// The same, for an id that events will use: it returns only once `write` has been called with it, here or by another
  /// thread. If the first is held up, the next writes it too, since a kill would leave its events without the entry.
  template <class Write>
  std::uint32_t intern(std::uint64_t hash, Write write) {
    const std::uint32_t id = intern(hash).id;
    const std::atomic_ref entry(hashes_[id]);
    if (id == 0 || (entry.load(std::memory_order_acquire) & written) != 0) return id;
    write(id);
    entry.fetch_or(written, std::memory_order_release);
    return id;
  }

  /// For a forked child, which has a dictionary of its own.
  void clear() {
    if (used_.exchange(false)) sys(SYS_madvise, hashes_, sizeof hashes_, MADV_DONTNEED);
  }

 private:
  static constexpr std::size_t max_probes = 128;
  static constexpr std::uint64_t written = std::uint64_t{1} << 63;
  alignas(trace::page_bytes) std::uint64_t hashes_[Slots] = {};
  std::atomic<bool> used_{false};
};

}  // namespace tallymem::record
