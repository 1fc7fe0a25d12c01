#pragma once

#include <span>

#include "live/view.h"

namespace tallymem::live {

struct Process {
  std::string name;
  int rank = -1;
  std::string host;
  Bytes host_memory = 0;
  std::vector<Account> accounts;
};

/// Gathers the processes' accounts by what they draw on, devices first, and says when each will be full.
std::vector<Supply> supplies_of(std::span<const Process* const> processes, bool have_ended);

}  // namespace tallymem::live
