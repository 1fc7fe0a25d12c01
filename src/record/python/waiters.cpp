#include "record/python/waiters.h"

#include <atomic>
#include <utility>

#include "record/python/api.h"

namespace tallymem::record::python {
namespace {

constexpr int raw_domain = 0;

bool is_wrapped;
/// Never cleared: the interpreter is also unloaded as the process exits, when other threads may still free.
void (*real_free)(void* context, void* block);
std::atomic<void*> to_spare;
void* spared;

/// The state of the run before goes in its place, so that a program that starts the interpreter again does not grow.
void free_unless_spared(void* context, void* block) {
  if (block != nullptr && block == to_spare) block = std::exchange(spared, to_spare.exchange(nullptr));
  real_free(context, block);
}

}  // namespace

void spare_state_for_waiters() {
  if (api.layout.minor > 10 || api.next_thread(api.first_thread(api.main_interpreter())) == nullptr) return;
  to_spare = api.main_interpreter();
  // Only once: another wrapper may have been put around ours since, and the two would call each other.
  if (std::exchange(is_wrapped, true)) return;
  // Threads without the lock may be using the allocator, so all but one word of it stays.
  Allocator allocator{};
  api.get_allocator(raw_domain, &allocator);
  real_free = std::exchange(allocator.free, free_unless_spared);
  api.set_allocator(raw_domain, &allocator);
}

void forget_spared_state() {
  is_wrapped = false;
  to_spare = spared = nullptr;
}

}  // namespace tallymem::record::python
