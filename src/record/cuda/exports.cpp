#include "record/cuda/exports.h"

#include "record/core/dictionary.h"
#include "record/core/lane.h"
#include "record/cuda/backend.h"

namespace tallymem::record::cuda {
namespace {

constexpr int max_descriptors = 1 << 20;
std::atomic<std::uint64_t> exported[max_descriptors / 64];
std::atomic<bool> any_exported;

std::uint64_t bit(int descriptor) { return std::uint64_t{1} << descriptor % 64; }

}  // namespace

bool exports::add(int descriptor) {
  if (descriptor < 0 || descriptor >= max_descriptors) return false;
  exported[descriptor / 64] |= bit(descriptor);
  any_exported = true;
  return true;
}

void exports::forget_parent() {
  if (!any_exported.exchange(false)) return;
  for (auto& word : exported) {
    if (word != 0) word = 0;
  }
}

void on_close(int descriptor, const HookFrame* frame) {
  if (!any_exported.load(std::memory_order_relaxed) || descriptor < 0 || descriptor >= max_descriptors) return;
  if ((exported[descriptor / 64] & bit(descriptor)) == 0 || !is_own_process()) return;
  exported[descriptor / 64] &= ~bit(descriptor);
  Lane* lane = current_lane();
  if (lane == nullptr) return;
  const Busy busy(*lane);
  trace::Release event{.key = static_cast<std::uint64_t>(descriptor),
                       .stack = lane->stacks.read(frame),
                       .call = dictionary.name("close"),
                       .layer = trace::Layer::descriptor};
  event.head.time = now();
  lane->writer.write(event);
}

}  // namespace tallymem::record::cuda
