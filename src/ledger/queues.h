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
    Site& site = state_.sites[holding.site];
    ++state_.books[site.book].held;
    if (site.queue == no_id) {
      site.queue = static_cast<std::uint32_t>(state_.queues.size());
      state_.queues.emplace_back();
    }
    state_.queues[site.queue].all_bytes += holding.bytes;
  }

  void view(const Holding& holding, Bytes bytes) {
    state_.queues[state_.sites[holding.site].queue].view_bytes += bytes;
  }

  /// Call when the handles or the children of a holding that is or was held have changed.
  void follow(Holding& holding) {
    const Site& site = state_.sites[holding.site];
    Queue& queue = state_.queues[site.queue];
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
  State& state_;
};

}  // namespace tallymem::ledger
