#include "cli/share_command.h"

#include "trace/error.h"

namespace tallymem::cli {

int share_command(const ShareOptions& /*options*/) { throw Error("this build has no `share`."); }

}  // namespace tallymem::cli
