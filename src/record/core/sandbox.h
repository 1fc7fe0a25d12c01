// A program that confines itself with seccomp may be killed for any system call that it does not expect, such as those
// that extend a trace. So recording ends when it does that.
#pragma once

#include "record/route/loaded_module.h"

namespace tallymem::record {

void watch_for_sandbox(const LoadedModule& c_library);

}  // namespace tallymem::record
