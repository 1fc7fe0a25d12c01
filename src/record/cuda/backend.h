// What the rest of the recorder asks of the CUDA back end.
#pragma once

#include "record/core/lane.h"

namespace tallymem::record::cuda {

/// Hooks the driver if it has been loaded since the last call. The loader's list of modules must be holding still.
void watch_driver();

/// Called before the program closes a descriptor, which may be one that keeps exported memory alive.
void on_close(int descriptor, const HookFrame* frame);

/// For a library that says that it is out of memory: writes what is left on the thread's device, and returns that.
trace::DeviceId write_room(Lane& lane);
void write_room(Lane& lane, trace::DeviceId device);

/// The hooked call that this thread is in, if any.
trace::NameId call_in_flight();

void on_exit();

void forget_parent();

}  // namespace tallymem::record::cuda
