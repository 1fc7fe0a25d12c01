// How the memory at an address is spoken of, by the findings and by `who`.
#pragma once

#include "findings/finding.h"

namespace tallymem::findings {

/// "a device allocation of 4 MiB on GPU 0, made by cuMemAlloc at solver.cu:12 in main()".
std::string tenancy_text(const ledger::Tenancy& tenancy, const Subject& subject);

/// "freed by cuMemFree at ...", "lost to a device reset, cuDevicePrimaryCtxReset at ...". It must have ended.
std::string ending_text(const ledger::Tenancy& tenancy, const Subject& subject);

/// "the start of", "4096 bytes into".
std::string offset_text(const ledger::Tenancy& tenancy, std::uint64_t address);

}  // namespace tallymem::findings
