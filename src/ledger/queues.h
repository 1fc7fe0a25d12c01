#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// Follows what the program has released and only its runtime still holds, as it does for queued work.
class Queues {
 public:
  explicit Queues(State& state) : state_(state) {}

  /// Call when a runtime has taken a hold.
  void hold(Holding& holding) {
    holding.is_held = true;
    Site& site = state_.sites[holding.site];
    ++state_.books[site.book].held;
    if (site.queue != no_id) return;
    site.queue = static_cast<std::uint32_t>(state_.queues.size());
    state_.queues.emplace_back();
  }

  /// Call when the handles or the children of a holding that is or was held have changed.
  void follow(Holding& holding) {
    const bool is_waiting = holding.is_held && holding.handles == 0 && holding.children == 1;
    if (is_waiting == holding.is_waiting) return;
    holding.is_waiting = is_waiting;
    const Site& site = state_.sites[holding.site];
    Queue& queue = state_.queues[site.queue];
    const std::uint64_t made = state_.books[site.book].held;
    if (queue.waiting.count == 0) queue.made_before = made;
    queue.waiting += is_waiting ? Amount{holding.bytes, 1} : -Amount{holding.bytes, 1};
    queue.outlasted = std::min(queue.outlasted, queue.waiting.count);
    if (made > queue.made_before && queue.waiting.bytes > queue.most.bytes) queue.most = queue.waiting;
  }

  void drained() {
    for (Queue& queue : state_.queues) queue.outlasted = queue.waiting.count;
  }

 private:
  State& state_;
};

}  // namespace tallymem::ledger
