#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// Keeps the history of the few holdings that need one: those at a watched address, and those that are shared with
/// other processes. Such a holding is marked `has_history`.
class Histories {
 public:
  explicit Histories(State& state) : state_(state) {}

  /// Call for each new holding while there are watches, or the past is kept.
  void begin(HoldingId id, const trace::Acquire& event);

  void share(HoldingId id, const trace::Link& event);

  /// Call when a holding that has a history goes, or any while the past is kept.
  void end(HoldingId id, const Deed& deed, bool with_context);

 private:
  void remember(HoldingId id, const Deed& deed, bool with_context);
  template <class Visit>
  void for_each_open_tenancy(const Holding& holding, trace::Nanoseconds time, Visit visit);

  State& state_;
};

/// The addresses at which the process faulted or that it failed to release, each up to that moment, in order.
std::vector<Watch> addresses_in_question(const State& state);

/// Makes these the state's watches. Those that it has already stay as they are, and the others begin from its past.
void set_watches(State& state, std::vector<Watch> watches);

/// Forgets all but so many of the tenancies that have ended: the latest, and the largest.
void forget_ended(Past& past, std::size_t most);

/// Null if the address was not watched up to that moment.
const Watch* watch_of(const State& state, std::uint64_t address, trace::Nanoseconds time);

/// What had the address at that moment, or else had it last. Null if nothing had, or it was not watched.
const Tenancy* tenancy_at(const State& state, std::uint64_t address, trace::Nanoseconds time);

/// The same, in one watch.
const Tenancy* last_tenancy(const Watch& watch);

}  // namespace tallymem::ledger
