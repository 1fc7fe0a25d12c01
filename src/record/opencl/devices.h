#pragma once

#include "record/opencl/table.h"
#include "trace/format.h"

namespace tallymem::record::opencl {

struct Device {
  trace::DeviceId id = trace::DeviceId::none;
  bool is_cpu = false;
};

/// Puts it in the dictionary the first time.
Device device_of(cl_device_id device);

/// The first of a context's devices, on which all its memory is counted.
Device device_of(cl_context context);

}  // namespace tallymem::record::opencl
