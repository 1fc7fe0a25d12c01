#pragma once

#include <span>

#include "ledger/balance.h"
#include "report/report.h"

namespace tallymem::report {

/// Puts names to what the ledger knows of an image, and keeps no more of it than a report shows.
Process describe_process(const trace::Image& image, const findings::Subject& subject,
                         std::span<const ledger::Balance> balances, trace::Nanoseconds run_started);

}  // namespace tallymem::report
