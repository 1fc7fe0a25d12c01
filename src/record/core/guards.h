// Calls of the C library by which a program could turn the recorder's own doings against itself.
//
// One that confines itself with seccomp may be killed for any system call that it does not expect, such as those that
// extend a trace. So recording ends when it does that. One that closes or replaces descriptors which it never opened is
// kept from those of the recorder, and one that closes its own waits for a scan to let go of them. And one that closes
// a library may put other code in its place.
#pragma once

#include "record/route/loaded_module.h"

namespace tallymem::record {

void watch_c_library(const LoadedModule& c_library);

/// What to close in place of a descriptor: itself if it is the program's, or else one that fails likewise.
int closable(int descriptor);

}  // namespace tallymem::record
