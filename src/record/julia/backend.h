// Names the frames of the code that Julia compiles as it runs, which is in no file.
#pragma once

#include "record/core/writer.h"

namespace tallymem::record::julia {

/// Call when modules have been loaded. The loader's list must be holding still.
void watch_runtime();

/// Marks the trace if the collector has run since the last call.
void write_if_collected(Writer& writer, trace::Nanoseconds time);

void forget_parent();

}  // namespace tallymem::record::julia
