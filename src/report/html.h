#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

/// One page that needs nothing else. The processes must have their histories, which it thins out until the page is
/// small enough.
std::string to_html(Report& report);

}  // namespace tallymem::report
