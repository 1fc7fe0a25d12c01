#include "cli/diff_command.h"

#include "trace/error.h"

namespace tallymem::cli {

int diff_command(const DiffOptions& /*options*/) { throw Error("this build has no `diff`."); }

}  // namespace tallymem::cli
