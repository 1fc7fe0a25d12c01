#pragma once

#include <span>

#include "findings/footprint.h"

namespace tallymem::findings {

/// What piles up in one process.
struct Piled {
  std::size_t process;
  trace::Space space;
  trace::DeviceId device;
  Bytes bytes;
};

/// Says how much each step leaves, and at which step the space will run out, given all that piles up in it. `process`
/// is the finding's worst.
void add_forecast(Finding& finding, std::size_t process, std::span<const Footprint> processes,
                  std::span<const Piled> piled);

}  // namespace tallymem::findings
