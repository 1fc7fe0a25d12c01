#pragma once

#include "ledger/checkpoint.h"

namespace tallymem::ledger {

/// Whether it has all that the ledger and the later stages take for granted, since events can leave it in no other
/// way: that each id names something live, above all. Its amounts may be any.
bool is_sound(const Checkpoint& checkpoint);

}  // namespace tallymem::ledger
