// Reads the driver's figure for this process on the devices that it uses.
#pragma once

#include <atomic>
#include <cstdint>

#include "record/core/writer.h"
#include "trace/format.h"

namespace tallymem::record::cuda::meter {

inline constexpr int max_devices = 64;

/// One bit a device.
using Devices = std::uint64_t;
extern std::atomic<Devices> in_use;
extern std::atomic<Devices> identified;

/// Counts the driver's returns from the kernel. While it stands still, so does the process's figure.
extern std::atomic<std::uint64_t> kernel_entries;

/// Call before the process takes anything on a device. Gives `none` for an ordinal that the driver does not have.
trace::DeviceId use(int ordinal);

/// Call once the process has a context on the device: finds out how NVML lists it there.
void identify(trace::DeviceId device);

/// Writes `reading` once for each device, with its time, figure and `on_device` filled in. `reading.device` is the
/// device at which the call was directed. Safe inside the driver: it takes no lock that is held around a driver call.
void write(Writer& writer, Devices devices, trace::Measure reading);

void forget_parent();

}  // namespace tallymem::record::cuda::meter
