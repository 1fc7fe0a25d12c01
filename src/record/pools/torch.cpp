// PyTorch's caching allocators. That of devices tells its own profiler of each block, through a function that it
// exports.
#include <bit>

#include "record/cuda/backend.h"
#include "record/library/backend.h"
#include "record/pools/blocks.h"
#include "record/python/backend.h"
#include "record/stack/runtimes.h"

namespace tallymem::record::pools {
namespace {

constinit Framework torch{"PyTorch tensor"};

/// `c10::Device`, which is passed in one register.
struct Device {
  std::int8_t type;
  std::int8_t index;
};
constexpr std::int8_t on_cuda = 1;

constinit Redirection reports[] = {{"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"},
                                   {"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"}};
constinit Redirection set_pinned_allocator{"_ZN2at16setHostAllocatorEN3c1010DeviceTypeEPNS_13HostAllocatorEh"};

void on_usage(std::uintptr_t block, std::int64_t change, std::size_t live, std::size_t reserved, Device device) {
  if (device.type == on_cuda && change != 0) {
    // A look knows these by their storage's device, so they need not be followed.
    python::count_blocks(change > 0 ? 1 : -1);
    change > 0 ? acquire(torch, block, block, change, TALLYMEM_FRAME) : release(block);
  }
  call_real(reports[0], block, change, live, reserved, device);
}

/// It is about to raise its error. The driver may never have been asked, as under a limit of PyTorch's own.
void on_exhausted(std::int64_t bytes, std::size_t live, std::size_t reserved, Device device) {
  if (Lane* lane = device.type == on_cuda ? current_lane() : nullptr) {
    const Busy busy(*lane);
    const KeepErrno keep;
    trace::Fail event{.bytes = static_cast<std::uint64_t>(bytes),
                      .stack = lane->stacks.read(TALLYMEM_FRAME),
                      .call = dictionary.name("PyTorch"),
                      .error = dictionary.name("OutOfMemoryError"),
                      .device = static_cast<trace::DeviceId>(device.index),
                      .is_request = 1,
                      .reason = trace::Reason::exhausted,
                      .layer = trace::Layer::pooled};
    lane->writer.write(trace::Mark{{.time = now()}, trace::Milestone::launches, launches_so_far()});
    library::write_last_uses(*lane);
    cuda::write_room(*lane, event.device);
    event.head.time = now();
    lane->writer.write(event);
    python::on_refusal();
  }
  call_real(reports[1], bytes, live, reserved, device);
}

/// `c10::DataPtr`.
struct Pointer {
  std::uintptr_t address;
  void (*give_back)(std::uintptr_t context);
  std::uintptr_t context;
};
Pointer* (*allocate_pinned)(Pointer* result, void* allocator, std::size_t bytes);
std::atomic<void (*)(std::uintptr_t)> give_back_pinned;
CodeRange pinned_code;

void on_pinned_freed(std::uintptr_t context) {
  python::forget(context);
  release(context);
  give_back_pinned.load(std::memory_order_relaxed)(context);
}

Pointer* on_pinned(Pointer* result, void* allocator, std::size_t bytes) {
  allocate_pinned(result, allocator, bytes);
  if (result->address == 0 || !pinned_code.has(word_of(result->give_back))) return result;
  give_back_pinned.store(std::exchange(result->give_back, on_pinned_freed), std::memory_order_relaxed);
  python::follow(result->context);
  // Its blocks come in powers of two.
  acquire(torch, result->context, result->address, std::bit_ceil(bytes), TALLYMEM_FRAME);
  return result;
}

/// The allocator of pinned memory tells nobody. Its first virtual function after the destructors allocates.
void on_set_pinned_allocator(std::int8_t type, std::uintptr_t** allocator, std::uint8_t priority) {
  std::uintptr_t* slot =
      type == on_cuda && allocator != nullptr && allocate_pinned == nullptr ? *allocator + 2 : nullptr;
  if (const auto module = slot != nullptr ? LoadedModule::at(word_of(slot)) : std::nullopt) {
    allocate_pinned = reinterpret_cast<decltype(allocate_pinned)>(*slot);
    pinned_code = CodeRange::around(word_of(slot));
    static_cast<void>(module->store(slot, word_of(on_pinned)));
  }
  call_real(set_pinned_allocator, type, allocator, priority);
}

}  // namespace

void hook_torch_allocator(const LoadedModule& c10) {
  reports[0].hook = word_of(on_usage);
  reports[1].hook = word_of(on_exhausted);
  has_mixed_stacks = true;
  if (!redirect_exports(c10, reports) || reports[0].real == 0)
    dictionary.note("This PyTorch does not tell of its blocks, so only what it has from the driver is shown.");
}

void hook_torch_pinned(const LoadedModule& torch_library) {
  set_pinned_allocator.hook = word_of(on_set_pinned_allocator);
  if (torch_library.function(set_pinned_allocator.symbol) != 0)
    static_cast<void>(redirect_exports(torch_library, {&set_pinned_allocator, 1}));
}

}  // namespace tallymem::record::pools
