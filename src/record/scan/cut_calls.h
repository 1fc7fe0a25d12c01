// A stop ends a system call as a signal would: with EINTR, or with only a part of its bytes moved. The program must see
// neither.
#pragma once

#include <sys/user.h>

namespace tallymem::record::scan {

/// Changes the registers of a stopped thread of this image, so that it makes such a call again or does the rest of it.
/// The rest takes up to a KiB of its stack, and is left undone if that has no room. Tells whether it changed any.
[[nodiscard]] bool resume_cut_call(user_regs_struct& registers, bool has_room = true);

}  // namespace tallymem::record::scan
