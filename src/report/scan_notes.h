#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

/// Why the last scan of the process that was asked for shows nothing lost, or `Hindrance::none`.
trace::Hindrance hindrance_of(const Process& process);

/// A sentence on that, and on what follows from it.
std::string hindrance_text(trace::Hindrance hindrance);

}  // namespace tallymem::report
