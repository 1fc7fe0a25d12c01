#pragma once

#include <span>

#include "report/report.h"
#include "symbols/resolver.h"
#include "trace/folder.h"

namespace tallymem::cli {

enum class Histories { without, with };

/// Takes each image through the stages, one at a time: trace, ledger, findings.
report::Report analyse(std::span<const trace::Run> runs, const report::At& at, symbols::Resolver& resolver,
                       Histories histories = Histories::without);

}  // namespace tallymem::cli
