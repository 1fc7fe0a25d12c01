// What the rest of the recorder asks of the CUDA back end.
#pragma once

#include "record/stack/stacks.h"

namespace tallymem::record::cuda {

/// Hooks the driver if it has been loaded since the last call. The loader's list of modules must be holding still.
void watch_driver();

/// Called before the program closes a descriptor, which may be one that keeps exported memory alive.
void on_close(int descriptor, const HookFrame* frame);

void on_exit();

void forget_parent();

}  // namespace tallymem::record::cuda
