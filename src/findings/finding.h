#pragma once

#include <set>
#include <string>
#include <vector>

#include "findings/callers.h"
#include "findings/origin.h"
#include "ledger/state.h"

namespace tallymem::findings {

enum class Severity { problem, note };

struct Finding {
  std::string kind;
  Severity severity{};
  trace::Space space{};
  /// In the worst process.
  ledger::Amount amount;
  std::string owner;
  Origin origin;
  std::vector<Caller> callers;
  std::string summary;
  std::vector<std::string> evidence;
  std::string remedy;
  /// Where it was found, by the numbers that the caller gave the processes.
  std::set<std::size_t> processes;
};

/// What a rule is given: one image, replayed to its end.
struct Subject {
  const ledger::State& state;
  const trace::Dictionary& dictionary;
  Origins& origins;
  /// The process is still running or was killed, so it had no chance to release what it held.
  bool cut_off = false;
};

}  // namespace tallymem::findings
