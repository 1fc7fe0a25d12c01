// Names the frames of the code that Julia compiles as it runs, which is in no file.
#pragma once

namespace tallymem::record::julia {

/// Call when modules have been loaded. The loader's list must be holding still.
void watch_runtime();

void forget_parent();

}  // namespace tallymem::record::julia
