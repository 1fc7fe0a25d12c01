#pragma once

#include "record/core/writer.h"
#include "record/cuda/driver.h"

namespace tallymem::record::cuda {

trace::Reason reason_of(CUresult result);

/// Writes what is left to a process whose request has failed: the device's free memory, what other processes hold
/// there, and its free addresses.
void write_room(Writer& writer, trace::DeviceId device);

}  // namespace tallymem::record::cuda
