#pragma once

#include <string>

#include "report/report.h"
#include "report/who.h"

namespace tallymem::report {

std::string to_json(const Report& report);
std::string to_json(const Who& who);

}  // namespace tallymem::report
