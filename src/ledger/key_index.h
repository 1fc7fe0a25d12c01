#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "ledger/huge_pages.h"
#include "ledger/scatter.h"
#include "ledger/state.h"

namespace tallymem::ledger {

/// Not `__builtin_prefetch`: GCC takes a function that has no other effect for one that it need not call.
template <class T>
void fetch_ahead(const T& object) {
  asm volatile("prefetcht0 %0" : : "m"(object));
}

/// From a key to its holding. With many live holdings, replay is bound by misses in the processor's cache, and this
/// differs from a library's hash table in that a slot can be fetched ahead of its use.
class KeyIndex {
 public:
  [[nodiscard]] HoldingId find(trace::Layer layer, std::uint64_t key) const { return slots_[probe(layer, key)].id; }

  void prefetch(std::uint64_t key) const {
    const std::size_t at = home(key);
    fetch_ahead(slots_[at]);
    fetch_ahead(slots_[wrap(at + 1)]);
  }

  /// The key must not be present.
  void insert(trace::Layer layer, std::uint64_t key, HoldingId id) {
    if (++size_ > slots_.size() / slots_per_key) grow();
    slots_[probe(layer, key)] = {key, id, layer};
  }

  /// The key must be present.
  void erase(trace::Layer layer, std::uint64_t key) {
    --size_;
    std::size_t hole = probe(layer, key);
    // Each later slot of the run moves into the hole, unless that would put it before its home.
    for (std::size_t at = wrap(hole + 1); slots_[at].id != no_id; at = wrap(at + 1)) {
      if (wrap(at - home(slots_[at].key)) >= wrap(at - hole)) slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole] = {};
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    HoldingId id = no_id;
    trace::Layer layer{};
  };
  /// Sparse, so that most probes end at their first slot.
  static constexpr std::size_t slots_per_key = 4;

  [[nodiscard]] std::size_t wrap(std::size_t at) const { return at & (slots_.size() - 1); }

  [[nodiscard]] std::size_t home(std::uint64_t key) const { return wrap(Scatter()(key)); }

  /// The key's slot, or the empty one where it would go.
  [[nodiscard]] std::size_t probe(trace::Layer layer, std::uint64_t key) const {
    std::size_t at = home(key);
    while (slots_[at].id != no_id && (slots_[at].key != key || slots_[at].layer != layer)) at = wrap(at + 1);
    return at;
  }

  void grow() {
    const std::vector<Slot> before = std::exchange(slots_, table_in_huge_pages<Slot>(2 * slots_.size()));
    slots_.resize(2 * before.size());
    for (const Slot& slot : before) {
      if (slot.id != no_id) slots_[probe(slot.layer, slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::size_t size_ = 0;
};

}  // namespace tallymem::ledger
