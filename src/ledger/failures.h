#pragma once

#include <map>
#include <tuple>

#include "ledger/objects.h"

namespace tallymem::ledger {

/// Keeps the calls that failed and the faults, with what stood around them and what came of them.
class Failures {
 public:
  Failures(State& state, Books& books, Objects& objects);

  /// A reading of what is left, ahead of the failure that it belongs to.
  static void read(const trace::Measure& reading, Lane& lane);

  void fail(const trace::Fail& event, Lane& lane);
  void fault(const trace::Fault& event);

  /// Call for what a lane acquires while it has `unanswered` failures.
  void follow_up(const trace::Acquire& event, Lane& lane);

 private:
  std::uint32_t find_or_add(const trace::Fail& event);

  State& state_;
  Books& books_;
  Objects& objects_;
  std::map<std::tuple<trace::StackId, trace::NameId, std::int32_t>, std::uint32_t> index_;
};

/// Fills in who holds memory now, in the failure's space and device.
void list_holders(Failure& failure, const State& state);

}  // namespace tallymem::ledger
