// How the text report names places, processes and moments.
#pragma once

#include <span>
#include <string>

#include "report/report.h"

namespace tallymem::report {

/// "solver.cu:88 in refine()", or what is known of that.
std::string frame_text(const trace::SourceFrame& frame);

/// The first `depth` of them, each "called from" the next.
std::string frames_text(std::span<const trace::SourceFrame> frames, std::size_t depth);

/// "at" the user's own frames, up to `depth` of them, or else "in" whose code it was.
std::string origin_text(const findings::Origin& origin, std::size_t depth);

/// "rank 2", "process 4711", with its run where two would have the same name.
std::string process_name(const Report& report, const Process& process);

/// "GPU 0", "Pinned host memory".
std::string book_name(const Balance& balance);

std::string signal_name(int signal);

/// Whether two runs have the same rank, or none, and so must be told apart.
bool runs_need_names(const Report& report);

}  // namespace tallymem::report
