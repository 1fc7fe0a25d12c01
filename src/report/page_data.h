#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

inline constexpr std::size_t max_page_processes = 1024;

/// What the page shows, as web/data.d.ts describes it: JSON that can stand within a script element. It has the
/// histories of up to `processes`, first one for each finding and then the largest.
std::string page_data(const Report& report, std::size_t processes);

}  // namespace tallymem::report
