// What the rest of the recorder asks of the back end that follows libraries' objects.
#pragma once

#include "record/core/lane.h"

namespace tallymem::record::library {

/// Hooks the libraries that have been loaded since the last call. The loader's list of modules must be holding still.
void watch_libraries();

/// Writes the uses that were held back, so that the trace has each object's very last.
void write_last_uses(Lane& lane);

void on_exit();

void forget_parent();

}  // namespace tallymem::record::library
