#pragma once

#include <utility>

#include "ledger/state.h"

namespace tallymem::ledger {

/// Follows what the program has released and its runtime still holds, for queued work or for views.
class Queues {
 public:
  explicit Queues(State& state) : state_(state) {}

  /// Call when a runtime has taken a hold.
  void hold(Holding& holding) {
    holding.is_held = true;
    ++state_.books[state_.sites[holding.site].book].held;
    queue_of(holding).all_bytes += holding.bytes;
  }

  void view(const Holding& holding, Bytes bytes) { queue_of(holding).view_bytes += bytes; }

  /// Call when the handles or the children of a holding that is or was held have changed.
  void follow(Holding& holding) {
    const Site& site = state_.sites[holding.site];
    Queue& queue = queue_of(holding);
    const Amount one{holding.bytes, 1};
    const bool is_released = holding.is_held && holding.handles == 0;
    const bool is_viewed = is_released && holding.children > 1;
    if (std::exchange(holding.is_viewed, is_viewed) != is_viewed) queue.viewed += is_viewed ? one : -one;
    if (queue.viewed.bytes > queue.most_viewed.bytes) queue.most_viewed = queue.viewed;

    const bool is_waiting = is_released && !is_viewed;
    if (std::exchange(holding.is_waiting, is_waiting) == is_waiting) return;
    const std::uint64_t made = state_.books[site.book].held;
    if (queue.waiting.count == 0) queue.made_before = made;
    queue.waiting += is_waiting ? one : -one;
    queue.outlasted = std::min(queue.outlasted, queue.waiting.count);
    if (made > queue.made_before && queue.waiting.bytes > queue.most.bytes) queue.most = queue.waiting;
  }

  void drained() {
    for (Queue& queue : state_.queues) queue.outlasted = queue.waiting.count;
  }

 private:
  /// Made on demand, since a holding may have moved to another site after its hold.
  Queue& queue_of(const Holding& holding) {
    std::uint32_t& queue = state_.sites[holding.site].queue;
    if (queue == no_id) {
      queue = static_cast<std::uint32_t>(state_.queues.size());
      state_.queues.emplace_back();
    }
    return state_.queues[queue];
  }

  State& state_;
};

}  // namespace tallymem::ledger
