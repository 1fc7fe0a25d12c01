// The words for findings, books and mishaps that the formats share.
#pragma once

#include "report/report.h"

namespace tallymem::report {

/// "Out of memory".
std::string title_of(const findings::Finding& finding);

/// False for the host's free heap and a framework's cache and fragments, which are no one line's.
bool has_place(const findings::Finding& finding);

/// One that uses a GPU is told only from others that do.
bool needs_name(const Report& report, const Process& process);

/// What follows a finding's summary: " (the worst of 4 processes)", ", in rank 2 (process 7)", or nothing.
std::string processes_text(const Report& report, const findings::Finding& finding);

/// For all books of one space and standing: "GPU memory".
std::string group_name(trace::Space space, ledger::Standing standing);

/// "GPU 0", "Managed memory on GPU 0".
std::string chart_name(const Chart& chart);

struct Mishap {
  double seconds;
  /// "cuMemAlloc was refused 9.66 GiB", and then its error and place.
  std::string what;
  std::string details;
};

/// The last failed call from each place, and the faults that ended the process or were in a GPU's memory.
std::vector<Mishap> mishaps_of(const Process& process);

}  // namespace tallymem::report
