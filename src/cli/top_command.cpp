#include "cli/top_command.h"

#include "trace/error.h"

namespace tallymem::cli {

int top_command(const TopOptions& /*options*/) { throw Error("this build has no `top`."); }

}  // namespace tallymem::cli
