#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

/// In the JSON trace event format. The processes must have their histories.
std::string to_perfetto(const Report& report);

}  // namespace tallymem::report
