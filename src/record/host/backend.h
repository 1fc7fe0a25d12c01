// What the rest of the recorder asks of the back end for host memory.
#pragma once

#include <cstdint>

namespace tallymem::record::host {

/// Hooks the allocator and the calls that map memory, once the environment can be read.
void start();

/// Whether the end of every object that C++ code makes with `new` can be seen.
bool sees_deletes();

/// Has the release of a block on the heap written, though it may not have been sampled.
void follow(std::uintptr_t block);

void on_exit();

}  // namespace tallymem::record::host
