#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

enum class Length { headline, one_screen, everything };

std::string to_text(const Report& report, Length length);

}  // namespace tallymem::report
