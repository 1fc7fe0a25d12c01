#include "record/cuda/places.h"

#include "record/core/dictionary.h"
#include "record/cuda/meter.h"

namespace tallymem::record::cuda {
namespace {

constexpr std::size_t max_contexts = 1024;
constexpr std::size_t first_made_id = 1 + meter::max_devices;  // primary contexts come before
constexpr std::size_t default_stack_limit = 1024;

struct Made {
  std::atomic<CUcontext> handle;
  trace::DeviceId device;
};

constinit Made made[max_contexts]{};
std::atomic<std::size_t> slots_used;
std::atomic<std::size_t> stack_limits[first_made_id + max_contexts];

Place place_in(std::size_t slot) { return {made[slot].device, static_cast<trace::ContextId>(first_made_id + slot)}; }

}  // namespace

Place primary_place(trace::DeviceId device) {
  return {device, static_cast<trace::ContextId>(1 + static_cast<int>(device))};
}

Place current_place() {
  CUcontext context = nullptr;
  if (slots_used.load(std::memory_order_relaxed) != 0 && driver::cuCtxGetCurrent(&context) == CUDA_SUCCESS) {
    if (const Place place = find_context(context); place.device != trace::DeviceId::none) return place;
  }
  CUdevice ordinal = 0;
  if (driver::cuCtxGetDevice(&ordinal) != CUDA_SUCCESS || ordinal >= meter::max_devices) return {};
  const auto device = static_cast<trace::DeviceId>(ordinal);
  if ((meter::identified.load(std::memory_order_acquire) >> ordinal & 1) == 0) [[unlikely]] {
    if (meter::use(ordinal) == trace::DeviceId::none) return {};
    meter::identify(device);
  }
  return primary_place(device);
}

Place add_context(CUcontext context, trace::DeviceId device) {
  for (std::size_t slot = 0; slot < max_contexts; ++slot) {
    CUcontext none = nullptr;
    if (!made[slot].handle.compare_exchange_strong(none, context)) continue;
    made[slot].device = device;
    for (std::size_t used = slots_used; used <= slot && !slots_used.compare_exchange_weak(used, slot + 1);) {
    }
    return place_in(slot);
  }
  dictionary.note("The process has over 1,024 contexts at once; further ones are taken for the primary context.");
  return primary_place(device);
}

Place find_context(CUcontext context) {
  for (std::size_t slot = 0; context != nullptr && slot < slots_used; ++slot) {
    if (made[slot].handle == context) return place_in(slot);
  }
  return {};
}

void remove_context(Place place) { made[static_cast<std::size_t>(place.context) - first_made_id].handle = nullptr; }

bool stack_limit_changed(trace::ContextId context) {
  std::size_t limit = 0;
  if (context == trace::ContextId{} || driver::cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS) return false;
  return stack_limits[static_cast<std::size_t>(context)].exchange(limit) != limit;
}

void reset_stack_limit(trace::ContextId context) {
  stack_limits[static_cast<std::size_t>(context)] = default_stack_limit;
}

}  // namespace tallymem::record::cuda
