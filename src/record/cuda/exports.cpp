#include "record/cuda/exports.h"

#include <sys/stat.h>

#include "record/core/dictionary.h"
#include "record/cuda/backend.h"

namespace tallymem::record::cuda {
namespace {

constexpr int max_descriptors = 1 << 20;

/// The file behind each exported descriptor, and 0 for all others.
std::atomic<std::uint32_t> exported[max_descriptors];
std::atomic<int> end_of_exported;
std::atomic<int> next_examined;

/// 0 if the descriptor is closed.
std::uint32_t file_behind(int descriptor) {
  struct stat file{};
  return sys(SYS_fstat, descriptor, &file) == 0 ? static_cast<std::uint32_t>(hash_of(file.st_dev, file.st_ino)) | 1 : 0;
}

void record_close(Lane& lane, int descriptor, trace::StackId stack) {
  trace::Release event{.key = static_cast<std::uint64_t>(descriptor),
                       .stack = stack,
                       .call = dictionary.name("close"),
                       .layer = trace::Layer::descriptor};
  event.head.time = now();
  lane.writer.write(event);
}

}  // namespace

bool exports::add(int descriptor) {
  if (descriptor < 0 || descriptor >= max_descriptors) return false;
  exported[descriptor] = file_behind(descriptor);
  for (int end = end_of_exported; end <= descriptor && !end_of_exported.compare_exchange_weak(end, descriptor + 1);) {
  }
  return true;
}

void exports::find_closed(Lane& lane, int limit) {
  const int end = end_of_exported;
  int descriptor = next_examined;
  for (int passed = 0; passed < end && limit > 0; ++passed) {
    descriptor = descriptor + 1 < end ? descriptor + 1 : 0;
    std::uint32_t file = exported[descriptor].load(std::memory_order_relaxed);
    if (file == 0) continue;
    --limit;
    if (file_behind(descriptor) != file && exported[descriptor].compare_exchange_strong(file, 0)) {
      record_close(lane, descriptor, {});
    }
  }
  next_examined = descriptor;
}

void exports::forget_parent() {
  for (auto& file : std::span(exported, end_of_exported.exchange(0))) file = 0;
}

void on_close(int descriptor, const HookFrame* frame) {
  if (descriptor < 0 || descriptor >= end_of_exported.load(std::memory_order_relaxed)) return;
  if (exported[descriptor] == 0 || !is_own_process() || exported[descriptor].exchange(0) == 0) return;
  if (Lane* lane = current_lane()) {
    const Busy busy(*lane);
    record_close(*lane, descriptor, lane->stacks.read(frame));
  }
}

void on_exit() {
  if (Lane* lane = end_of_exported != 0 && is_own_process() ? current_lane() : nullptr) {
    const Busy busy(*lane);
    exports::find_closed(*lane, max_descriptors);
  }
}

}  // namespace tallymem::record::cuda
