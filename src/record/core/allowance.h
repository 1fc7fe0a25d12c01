// This process's part in keeping the trace within its limit.
#pragma once

#include <string_view>

#include "trace/allowance.h"

namespace tallymem::record {

/// Maps the run's page, unless that was done before a fork. False if the process cannot share it, and so has a whole
/// limit to itself, of which nothing is ever given back.
bool join_allowance(std::string_view run_folder);

trace::Allowance& allowance();

/// Marks the trace as lacking what was to be written then.
void record_loss(trace::Nanoseconds time);

}  // namespace tallymem::record
