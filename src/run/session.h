#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "run/child.h"
#include "run/trace_limit.h"
#include "symbols/resolver.h"

namespace tallymem::run {

struct Recording {
  std::filesystem::path trace;
  std::filesystem::path run;
  int wait_status;
};

/// Runs a command under the recorder until it ends, into a new run within `trace`, or if that is empty within a new
/// folder under the current one. `say` is given what the user should know at once. Throws `Error`, and only while the
/// program has not started.
Recording record(const std::vector<std::string>& command, std::filesystem::path trace, Streams streams,
                 symbols::Resolver& resolver, const std::function<void(const std::string&)>& say,
                 trace::HostMode host = trace::HostMode::sampled, const Bound& bound = {});

}  // namespace tallymem::run
