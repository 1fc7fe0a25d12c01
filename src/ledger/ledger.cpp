#include "ledger/ledger.h"

#include <algorithm>

namespace tallymem::ledger {

Ledger::Ledger(State state) : state_(std::move(state)) {
  for (const Failure& failure : state_.failures)
    failures_.emplace(std::tuple(failure.stack, failure.call, failure.code), failures_.size());
}

void Ledger::apply(const trace::Event& event) {
  if (event.lane >= state_.lanes.size()) state_.lanes.resize(event.lane + 1);
  std::visit(
      [&](const auto& record) {
        state_.progress.time = std::max(state_.progress.time, record.head.time);
        this->apply(record, state_.lanes[event.lane]);
      },
      event.record);
}

void Ledger::apply(std::span<const trace::Event> events) {
  constexpr std::size_t distance = 8;
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (index + 2 * distance < events.size()) {
      const auto& far = events[index + 2 * distance].record;
      if (const auto* acquire = std::get_if<trace::Acquire>(&far)) holdings_.prefetch_key(acquire->key);
      if (const auto* release = std::get_if<trace::Release>(&far)) holdings_.prefetch_key(release->key);
      const auto* near = std::get_if<trace::Release>(&events[index + distance].record);
      if (near != nullptr) holdings_.prefetch_holding(near->layer, near->key);
    }
    apply(events[index]);
  }
}

void Ledger::apply(const trace::Acquire& event, Lane& lane) {
  state_.progress.launches = std::max(state_.progress.launches, event.launches);
  holdings_.acquire(event, lane);
}

void Ledger::apply(const trace::Measure& event, Lane& lane) {
  switch (event.reading) {
    case trace::Reading::pool_size:
      return holdings_.resize_pool(event, lane);
    case trace::Reading::resident:
    case trace::Reading::resident_peak: {
      Bytes& peak = state_.peaks[static_cast<std::size_t>(trace::Space::host)];
      peak = std::max(peak, event.bytes);
      return;
    }
    default:
      return reconciler_.read(event, lane);
  }
}

void Ledger::apply(const trace::Fail& event, Lane& /*lane*/) {
  const auto [found, is_new] = failures_.try_emplace({event.stack, event.call, event.code}, state_.failures.size());
  if (is_new) state_.failures.emplace_back();
  Failure& failure = state_.failures[found->second];
  failure = {event.stack,           event.call,        event.error,     event.code,
             event.is_request != 0, failure.count + 1, event.head.time, event.key,
             event.bytes,           event.device,      event.space};
  if (!failure.is_request) return;
  for (BookId book = 0; book < state_.books.size(); ++book) books_.keep(book, Moment::failure);
}

void Ledger::apply(const trace::Mark& event, Lane& lane) {
  switch (event.what) {
    case trace::Milestone::thread:
      if (lane.open_calls != 0) reconciler_.abandon_calls();  // the lane's last thread ended inside a call
      lane.thread = static_cast<std::uint32_t>(event.value);
      return;
    case trace::Milestone::gap:
      state_.complete = false;
      return reconciler_.abandon_calls();
    case trace::Milestone::end:
      state_.progress.launches = std::max(state_.progress.launches, event.value);
      return;
  }
}

}  // namespace tallymem::ledger
