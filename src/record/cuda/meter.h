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
extern constinit std::atomic<Devices> in_use;
extern constinit std::atomic<Devices> identified;

/// Makes an `ioctl` for the driver. Between those, the process's figure stands still.
int enter_kernel(int descriptor, unsigned long request, void* argument);

/// Call before the process takes anything on a device. Gives `none` for an ordinal that the driver does not have.
trace::DeviceId use(int ordinal);

/// Call once the process has a context on the device: finds out how NVML lists it there.
void identify(trace::DeviceId device);

/// Writes `reading` once for each device, with its time, figure and `on_device` filled in. `reading.device` is the
/// device at which the call was directed. Safe inside the driver: it takes no lock that is held around a driver call.
void write(Writer& writer, Devices devices, trace::Measure reading);

/// Writes the device's free memory, and what the largest other processes hold there.
void write_neighbours(Writer& writer, trace::DeviceId device);

/// Readings that are written only if the figure turns out to change.
struct Glance {
  Devices devices;
  std::uint64_t calls_begun;
  trace::Nanoseconds time;
  std::int64_t figures[max_devices];
};

/// False if a measured call is in progress, which would be charged with the change, or no figure is the process's own.
[[nodiscard]] bool glance(Glance& before);

/// Writes a reading before and `after` for each figure that has changed, unless a measured call has begun meanwhile.
/// False if none has changed.
bool write_change(Writer& writer, const Glance& before, trace::Measure after);

void forget_parent();

}  // namespace tallymem::record::cuda::meter
