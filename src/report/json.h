#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

std::string to_json(const Report& report);

}  // namespace tallymem::report
