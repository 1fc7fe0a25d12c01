// Follows the blocks that PyTorch and CuPy hand out of the memory that they have from the driver.
#pragma once

namespace tallymem::record::pools {

/// Hooks those that have been loaded since the last call. The loader's list of modules must be holding still.
void watch_frameworks();

void forget_parent();

}  // namespace tallymem::record::pools
