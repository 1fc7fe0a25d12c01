// Places in the program, as people read them.
#pragma once

#include <span>
#include <string>

#include "findings/origin.h"

namespace tallymem::findings {

/// A nested Python function without those around it.
std::string short_name(const std::string& function);

/// "solver.cu:88 in refine()", or what is known of that.
std::string frame_text(const trace::SourceFrame& frame);

/// The first `depth` of them, each "called from" the next.
std::string frames_text(std::span<const trace::SourceFrame> frames, std::size_t depth);

/// "at" the user's own frames, up to `depth` of them, or else "in" whose code it was.
std::string origin_text(const Origin& origin, std::size_t depth = 1);

}  // namespace tallymem::findings
