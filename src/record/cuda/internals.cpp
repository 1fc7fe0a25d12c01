#include "record/cuda/internals.h"

#include "record/core/dictionary.h"
#include "record/core/lane.h"
#include "record/cuda/meter.h"

namespace tallymem::record::cuda {
namespace {

/// Most of these entries only ask or wait. A stack is left alone once it has changed nothing this many times running.
constexpr std::uint8_t patience = 32;

/// By stack. Stacks that share a count lose only some readings.
std::atomic<std::uint8_t> idle_entries[4096];

}  // namespace

int measure_internal(int descriptor, unsigned long request, void* argument, const HookFrame* frame) {
  Lane* lane = meter::identified != 0 ? current_lane() : nullptr;
  if (lane == nullptr || image.header->exited != 0) return meter::enter_kernel(descriptor, request, argument);

  const Busy busy(*lane);
  const trace::StackId stack = lane->stacks.read(frame);
  std::atomic<std::uint8_t>& idle = idle_entries[static_cast<std::size_t>(stack) % std::size(idle_entries)];
  meter::Glance before;
  const bool measured = idle < patience && meter::glance(before);
  int result = 0;
  {
    const Busy free(*lane, false);
    result = meter::enter_kernel(descriptor, request, argument);
  }
  if (!measured) return result;
  const trace::Measure reading{.stack = stack, .call = dictionary.name("ioctl"), .cause = trace::Kind::internal};
  idle = meter::write_change(lane->writer, before, reading) ? 0 : idle + 1;
  return result;
}

}  // namespace tallymem::record::cuda
