// Which device and context a call is directed at.
#pragma once

#include "record/cuda/driver.h"
#include "trace/format.h"

namespace tallymem::record::cuda {

struct Place {
  trace::DeviceId device = trace::DeviceId::none;
  trace::ContextId context{};
};

/// That of the thread's current context. A green context counts as the primary one, which owns its memory.
Place current_place();

Place primary_place(trace::DeviceId device);

/// Gives a context that the program has just made an id, which is free again once it is removed.
Place add_context(CUcontext context, trace::DeviceId device);
Place find_context(CUcontext context);
void remove_context(Place place);

/// Whether the current context's stack size for each GPU thread has changed since this was last asked. A launch
/// raises it to what its kernel needs.
bool stack_limit_changed(trace::ContextId context);
void reset_stack_limit(trace::ContextId context);

}  // namespace tallymem::record::cuda
