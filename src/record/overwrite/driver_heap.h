// Which parts of the heap are the driver's. It keeps some twenty copies of each address that it hands out, and a search
// for the program's copies must leave those out.
#pragma once

#include <cstdint>

#include "record/route/loaded_module.h"

namespace tallymem::record::driver_heap {

/// Follows the driver's calls of malloc and free. It cannot if the program has replaced those.
void follow(const LoadedModule& driver);

[[nodiscard]] bool is_followed();

/// Whether the address is in the driver's own data or in a block of its heap. False when in doubt.
[[nodiscard]] bool has(std::uintptr_t address);

}  // namespace tallymem::record::driver_heap
