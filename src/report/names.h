// How the text report names processes, books and signals.
#pragma once

#include <string>

#include "report/report.h"

namespace tallymem::report {

/// "rank 2", "process 4711", with its run where two would have the same name.
std::string process_name(const Report& report, const Process& process);

/// "GPU 0", "Pinned host memory".
std::string book_name(const Balance& balance);

std::string signal_name(int signal);

/// Whether two runs have the same rank, or none, and so must be told apart.
bool runs_need_names(const Report& report);

}  // namespace tallymem::report
