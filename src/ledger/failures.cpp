#include "ledger/failures.h"

#include <algorithm>
#include <utility>

namespace tallymem::ledger {
namespace {

using trace::Reason;

constexpr std::size_t max_holders = 32;
constexpr std::size_t max_neighbours = 16;
constexpr std::size_t max_faults = 64;

/// A thread's latest failures whose sequel is still looked for.
constexpr std::size_t max_unanswered = 8;

/// Less than this part of what was refused is no way of making do.
constexpr std::uint64_t request_to_fallback = 1024;

/// A program allocates less than this even to report an error.
constexpr std::uint64_t least_fallback_on_host = 1 << 20;

Sequel sequel_of(const Failure& failure, const trace::Acquire& event) {
  if ((event.space == trace::Space::host) != (failure.space == trace::Space::host)) return Sequel::nothing;
  if (event.stack == failure.stack) return Sequel::same_stack;
  if (row_of(event.kind).role != Role::allocation) return Sequel::nothing;
  if (event.space == trace::Space::host)
    return event.bytes >= least_fallback_on_host ? Sequel::other_memory : Sequel::nothing;
  const bool is_elsewhere =
      (event.space == trace::Space::address_space) != (failure.space == trace::Space::address_space);
  if (is_elsewhere) return Sequel::nothing;
  if (failure.bytes != 0 && event.bytes >= failure.bytes) return Sequel::same_size;
  if (event.bytes < failure.bytes / request_to_fallback) return Sequel::nothing;
  return event.variable == failure.variable && event.variable != 0 ? Sequel::same_variable : Sequel::other_memory;
}

}  // namespace

Failures::Failures(State& state, Books& books, Objects& objects) : state_(state), books_(books), objects_(objects) {
  for (std::uint32_t id = 0; id < state_.failures.size(); ++id) {
    const Failure& failure = state_.failures[id];
    index_.emplace(std::tuple(failure.stack, failure.call, failure.code), id);
  }
}

void Failures::read(const trace::Measure& reading, Lane& lane) {
  if (reading.reading == trace::Reading::device_free) lane.room = {.device_free = reading.bytes};
  if (reading.reading == trace::Reading::other_process && lane.room.neighbours.size() < max_neighbours) {
    lane.room.neighbours.push_back({reading.subject, reading.name, reading.bytes});
  }
  if (reading.reading == trace::Reading::addresses_free) {
    lane.room.addresses_free = reading.bytes;
    lane.room.address_limit = static_cast<Bytes>(std::min(reading.subject, trace::address_space_bytes));
  }
}

std::uint32_t Failures::find_or_add(const trace::Fail& event) {
  const auto [found, is_new] =
      index_.try_emplace({event.stack, event.call, event.code}, static_cast<std::uint32_t>(state_.failures.size()));
  if (is_new) state_.failures.emplace_back();
  return found->second;
}

void Failures::fail(const trace::Fail& event, Lane& lane) {
  if (event.by_library != 0 && event.is_request != 0 && lane.refused != no_id) {
    Failure& nested = state_.failures[lane.refused];
    nested.library_call = event.call;
    nested.library_code = event.code;
    nested.library_error = event.error;
    nested.sequel = Sequel::nothing;
    return;
  }
  if (event.reason == Reason::poisoned) {
    const auto first = std::ranges::find(state_.failures, Reason::poisoned, &Failure::reason);
    if (first != state_.failures.end()) return static_cast<void>(++first->count);
  }

  const std::uint32_t id = find_or_add(event);
  Failure& failure = state_.failures[id];
  const int ordinal = static_cast<int>(event.device);
  failure = {.stack = event.stack,
             .call = event.call,
             .error = event.error,
             .code = event.code,
             .is_request = event.is_request != 0 && event.reason != Reason::poisoned,
             .count = failure.count + 1,
             .time = event.head.time,
             .key = event.key,
             .bytes = event.bytes,
             .device = event.device,
             .space = event.space,
             .reason = event.reason,
             .layer = event.layer,
             .variable = event.variable,
             .launches = state_.progress.launches,
             .library_call = event.by_library != 0 ? event.call : lane.library_call,
             .library_code = event.by_library != 0 ? std::optional(event.code) : std::nullopt,
             .library_error = event.by_library != 0 ? event.error : trace::NameId{},
             .room = std::exchange(lane.room, {}),
             .devices = failure.devices | (ordinal >= 0 && ordinal < 64 ? std::uint64_t{1} << ordinal : 0),
             .reached_prompt = failure.reached_prompt};
  const ObjectId object = objects_.find(lane.object);
  if (object != no_id) {
    failure.object_site = state_.objects[object].site;
    failure.object_details = state_.objects[object].details;
  }
  if (!failure.is_request) return;
  const bool is_on_host = failure.space == trace::Space::host;
  for (BookId book = 0; book < state_.books.size(); ++book) {
    if (!is_on_host || book == state_.host.book) books_.keep(book, Moment::failure);
  }
  if (event.reason != Reason::exhausted) return;

  for (const std::uint32_t earlier : lane.unanswered) {
    Failure& attempt = state_.failures[earlier];
    attempt.is_superseded |= event.layer == trace::Layer::pooled && attempt.layer != event.layer &&
                             attempt.space == event.space && attempt.launches == failure.launches;
  }
  list_holders(failure, state_);
  if (!is_on_host) objects_.note_failure(object);
  if (lane.library_call != trace::NameId{} && event.by_library == 0) lane.refused = id;
  std::erase(lane.unanswered, id);
  if (lane.unanswered.size() == max_unanswered) lane.unanswered.erase(lane.unanswered.begin());
  lane.unanswered.push_back(id);
}

void list_holders(Failure& failure, const State& state) {
  std::vector<Holder> holders;
  for (SiteId id = 0; id < state.sites.size(); ++id) {
    const Site& site = state.sites[id];
    const Book& book = state.books[site.book];
    const bool is_here = book.space == failure.space && book.standing == Standing::counted &&
                         (book.space != trace::Space::device || book.device == failure.device);
    if (site.now.bytes <= 0 || !is_here) continue;
    failure.held += site.now.bytes;
    if (site.kind == Kind::rounding || row_of(site.kind).role == Role::pool) failure.unused += site.now.bytes;
    holders.push_back({id, site.now});
  }
  failure.holders.resize(std::min(holders.size(), max_holders));
  std::ranges::partial_sort_copy(holders, failure.holders, [](const Holder& a, const Holder& b) {
    return std::pair(-a.amount.bytes, a.site) < std::pair(-b.amount.bytes, b.site);
  });
}

void Failures::follow_up(const trace::Acquire& event, Lane& lane) {
  std::erase_if(lane.unanswered, [&](std::uint32_t id) {
    Failure& failure = state_.failures[id];
    failure.sequel = std::max(failure.sequel, sequel_of(failure, event));
    // Within the same call of a library, the call's own result has the last word.
    return failure.sequel == Sequel::same_stack && id != lane.refused;
  });
}

void Failures::fault(const trace::Fault& event) {
  std::vector<Fault>& faults = state_.faults;
  const auto earlier = std::ranges::find(faults, event.stack, [](const Fault& fault) { return fault.deed.stack; });
  const std::uint64_t count = earlier == faults.end() ? 0 : earlier->count;
  if (earlier != faults.end() || faults.size() == max_faults) faults.erase(count != 0 ? earlier : faults.begin());
  faults.push_back({{event.head.time, event.stack, event.call},
                    event.library_call,
                    event.address,
                    event.signal,
                    event.is_write != 0,
                    event.is_fatal != 0,
                    count + 1});
}

}  // namespace tallymem::ledger
