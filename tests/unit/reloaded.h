#pragma once

#include <stdexcept>

#include "ledger/checkpoint.h"

namespace tallymem::test {

inline ledger::State reloaded(const ledger::State& state) {
  std::optional<ledger::Checkpoint> loaded = ledger::parse_checkpoint(ledger::file_bytes({.state = state}));
  if (!loaded) throw std::logic_error("a saved ledger does not load");
  return std::move(loaded->state);
}

}  // namespace tallymem::test
