// Which of the process's memory is the driver's. It keeps some twenty copies of each address that it hands out, and
// those are no pointers of the program's.
#pragma once

#include <cstdint>

#include "record/route/loaded_module.h"

namespace tallymem::record::scan::driver_heap {

/// Follows the driver's calls of malloc and free. It cannot if the program has replaced those.
void follow(const LoadedModule& driver);

[[nodiscard]] bool is_followed();

/// Whether the address is in the driver's code or static data.
[[nodiscard]] bool is_in_module(std::uintptr_t address);

[[nodiscard]] bool has_block(std::uintptr_t block);

}  // namespace tallymem::record::scan::driver_heap
