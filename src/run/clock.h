#pragma once

#include <chrono>
#include <ctime>

#include "trace/format.h"

namespace tallymem::run {

inline trace::Nanoseconds now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// What `run` has used of the processor. Unlike the clock, it does not advance while a busy machine keeps `run`
/// waiting.
inline trace::Nanoseconds processor_time() { return std::clock() * (1'000'000'000 / CLOCKS_PER_SEC); }

}  // namespace tallymem::run
