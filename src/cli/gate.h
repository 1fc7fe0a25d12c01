// The options by which `run` and `report` serve as a gate in CI.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "findings/suppressions.h"
#include "report/report.h"

namespace tallymem::cli {

/// No shell, signal or launcher gives it a meaning.
inline constexpr int gate_status = 86;

struct Gate {
  /// The kinds whose problems close it, and `lost` if any memory that no pointer leads to does.
  std::set<std::string> kinds;
  /// `unfreed` is never a problem, so it counts if it was asked for by name.
  bool on_unfreed = false;
  std::vector<findings::Suppression> suppressions;

  // Both throw `Error`.
  void fail_on(const std::string& text);
  void suppress_from(const std::filesystem::path& file);

  /// Takes the suppressed findings out of the report's, and lists the entries that matched none.
  void apply(report::Report& report) const;

  /// Says why, if it is so.
  [[nodiscard]] bool is_closed_by(const report::Report& report) const;
};

}  // namespace tallymem::cli
