#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

enum class Length { headline, one_screen, everything };

std::string to_text(const Report& report, Length length);

/// The first sentences, on one line.
std::string headline_of(const Report& report);

}  // namespace tallymem::report
