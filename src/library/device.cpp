#include "library/device.h"

#include <deque>
#include <utility>

namespace tallymem::library {
namespace {

std::deque<Device>& all_devices() {
  static std::deque<Device>& devices = *[] {
    auto made = std::make_unique<std::deque<Device>>();
    for (int ordinal = 0; ordinal < driver().devices; ++ordinal) made->emplace_back(ordinal);
    return made.release();
  }();
  return devices;
}

}  // namespace

Device& Device::at(int ordinal) {
  if (ordinal == TALLYMEM_CURRENT_DEVICE) ordinal = current_ordinal();
  const int count = driver().devices;
  require(ordinal >= 0 && ordinal < count, "there is no GPU ", ordinal, ": this process sees ", count);
  return all_devices()[ordinal];
}

/// As the runtime has it: that of the current context, even after a reset, and 0 in a thread that has none.
int Device::current_ordinal() {
  int ordinal = 0;
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  if (current == nullptr || driver().cuCtxGetDevice(&ordinal) == CUDA_SUCCESS) return ordinal;
  for (const Device& device : all_devices()) {
    if (const Context* context = device.context_; context != nullptr && context->handle == current)
      return device.ordinal;
  }
  return 0;
}

const Context& Device::context() {
  if (const Context* known = context_; known != nullptr && known->is_alive()) return *known;
  const std::lock_guard lock(starting_);
  if (const Context* known = context_; known == nullptr || !known->is_alive()) {
    budget.forget_ended();
    context_ = new Context(ordinal, known);
    cache.shed(false);
  }
  return *context_;
}

void Device::allocate(Holding& holding, const Context& context, CUstream stream) {
  LateScope scope(context);
  insist([&] { return text("allocate ", Size{holding.bytes}, " for ", describe(holding)); },
         [&] { budget.allocate(holding, stream, scope); }, &stream);
}

void Device::release_idle() {
  const Context* const known = context_;
  if (known != nullptr && known->is_alive()) {
    const Scope scope(*known);
    budget.settle();
  }
  while (cache.drop_oldest(true)) {
  }
  budget.trim();
}

void Device::require_not_exiting() {
  if (is_exiting())
    throw Failure(TALLYMEM_CONTEXT_LOST, "cuFFT and cuBLAS may have shut down, since the process is exiting");
}

bool Device::give_way(Pressure& pressure, bool may_wait) {
  // What other threads free after a wait is behind queued work again. They may go on for ever, though.
  constexpr int most_waits = 32;
  if (cache.drop_oldest(may_wait)) {
    budget.trim();
    return true;
  }
  const std::uint64_t releases = budget.releases();
  // After the last attempt too, which may have grown the pool.
  budget.trim();
  if (may_wait && budget.has_unsettled()) budget.settle();
  return std::exchange(pressure.releases_before_wait, releases) != releases && ++pressure.waits <= most_waits;
}

void Device::refuse(const std::string& wanted, const Shortage& shortage) const {
  throw Failure(TALLYMEM_OUT_OF_MEMORY, "cannot ", wanted, " on GPU ", ordinal, ": ", shortage.what(), ". ",
                budget.describe_holders());
}

}  // namespace tallymem::library
