#pragma once

#include <algorithm>

#include "nvml/nvml.h"
#include "trace/format.h"

namespace tallymem::nvml {

/// The driver's figure for one process on one device, by the means that its entry names. The recorder and `run` both
/// read it here, so that their readings can be compared.
inline std::int64_t read_figure(const Library& library, Device device, const trace::DeviceEntry& entry,
                                std::span<Process> room) {
  if (entry.source == trace::FigureSource::none) return trace::no_figure;
  if (entry.source == trace::FigureSource::device_total) {
    const auto memory = library.memory(device);
    return memory ? static_cast<std::int64_t>(memory->used - std::min(memory->used, entry.baseline)) : trace::no_figure;
  }
  const auto used = used_by(library.processes(device, room), entry.listed_pid);
  return used ? static_cast<std::int64_t>(*used) : trace::no_figure;
}

}  // namespace tallymem::nvml
