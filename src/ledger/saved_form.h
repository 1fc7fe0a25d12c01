#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ledger/state.h"

namespace tallymem::ledger {

/// The state as CBOR.
std::vector<std::uint8_t> save(const State& state);

/// Takes what `save` gave. Throws `Error` for anything that does not parse as that.
State load(std::span<const std::uint8_t> saved);

}  // namespace tallymem::ledger
