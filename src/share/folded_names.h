#pragma once

#include "ledger/state.h"
#include "share/disguise.h"

namespace tallymem::share {

/// Calls `use` with each name in a ledger, and the role that it had in the events that are folded there.
template <class Use>
void for_each_name(const ledger::State& state, Use use) {
  const auto own = [&](auto... names) { (use(names, Role::recorders), ...); };
  const auto call = [](const std::optional<ledger::Deed>& deed) { return deed.value_or(ledger::Deed{}).call; };
  const auto neighbours = [&](const ledger::Room& room) {
    for (const ledger::Neighbour& neighbour : room.neighbours) use(neighbour.name, Role::process);
  };
  for (const ledger::Site& site : state.sites) {
    own(site.call, site.details, site.last_use.call, call(site.overwriter), call(site.vain_release));
    use(site.noun, site.kind == ledger::Kind::library_object ? Role::recorders : Role::kernel);
  }
  for (const auto* objects : {&state.objects, &state.retired}) {
    for (const ledger::Object& object : *objects) {
      own(object.details, object.pause.last_use.call, object.longest.last_use.call,
          object.at_failure.value_or(ledger::Pause{}).last_use.call);
    }
  }
  for (const ledger::Lane& lane : state.lanes) {
    own(lane.library_call);
    neighbours(lane.room);
  }
  for (const ledger::Failure& failure : state.failures) {
    own(failure.call, failure.error, failure.library_call, failure.library_error, failure.object_details);
    neighbours(failure.room);
  }
  for (const ledger::Fault& fault : state.faults) own(fault.deed.call, fault.library_call);
  for (const ledger::Range& range : state.ranges) use(range.name, Role::range);
  for (const ledger::Share& share : state.shares) own(call(share.closed));
  for (const auto& [key, tenancy] : state.past.ended) own(call(tenancy.end));
  for (const ledger::Watch& watch : state.watches) {
    for (const ledger::Tenancy& tenancy : watch.tenancies) own(call(tenancy.end));
  }
}

}  // namespace tallymem::share
