#pragma once

#include "ledger/state.h"

namespace tallymem::ledger {

/// Adds up what the looks through an interpreter's objects have seen.
class Looks {
 public:
  explicit Looks(State& state) : state_(state), looks_(state.looks) {}

  void begin(trace::Occasion occasion);
  void see(Holding& holding, const trace::Sighting& sighting);
  void end(bool is_interactive);
  void note_failure();
  void end_interpreter();

 private:
  State& state_;
  LookState& looks_;
};

Bytes bytes_of(const Kept& kept);

}  // namespace tallymem::ledger
