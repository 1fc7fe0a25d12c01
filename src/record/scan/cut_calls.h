// A stop ends a system call as a signal would: with EINTR, or with only a part of its bytes moved. The program must see
// neither.
#pragma once

#include <sys/user.h>

namespace tallymem::record::scan {

/// Changes the registers of a stopped thread of this image, so that it makes such a call again or does the rest of it.
/// Tells whether it changed any.
[[nodiscard]] bool resume_cut_call(user_regs_struct& registers);

}  // namespace tallymem::record::scan
