#include "record/cuda/pools.h"

#include <mutex>

#include "record/core/dictionary.h"

namespace tallymem::record::cuda::pools {
namespace {

constexpr std::size_t max_pools = 1024;

struct Pool {
  std::atomic<std::uint64_t> key;  // 0 in a free slot; stored last, so that allocations need no lock
  std::uint64_t removed_key;
  trace::DeviceId device;
  Space space;
  Kind kind;  // `managed` for a pool of managed memory, which is in no figure and is not recorded
};

Mutex mutex;
constinit Pool pools[max_pools]{};
std::atomic<std::size_t> slots_used;
std::atomic<std::uint64_t> freeing_stream;  // inverted, since 0 is a stream

std::span<Pool> slots() { return {pools, slots_used.load(std::memory_order_acquire)}; }

Pool* find(std::uint64_t key) {
  const auto found = std::ranges::find_if(slots(), [key](const Pool& pool) { return pool.key == key; });
  return found == slots().end() ? nullptr : &*found;
}

const Pool* add(Call& call, std::uint64_t key, trace::Acquire event) {
  const std::lock_guard lock(mutex);
  if (const Pool* known = find(key)) return known;
  Pool* pool = find(0);
  if (pool == nullptr && slots_used < max_pools) pool = &pools[slots_used++];
  if (pool == nullptr) {
    dictionary.note(
        "The process has over 1,024 memory pools at once; what further ones keep unused is shown as rounding.");
    return nullptr;
  }
  event.key = key;
  event.layer = Layer::object;
  if (event.kind != Kind::managed) call.acquire(event);
  pool->device = event.device;
  pool->space = event.space;
  pool->kind = event.kind;
  pool->key = key;
  return pool;
}

trace::Acquire describe_pool_of(CUdeviceptr block) {
  unsigned type = CU_MEMORYTYPE_DEVICE;
  unsigned managed = 0;
  int ordinal = -1;
  driver::cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, block);
  driver::cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, block);
  driver::cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block);
  const bool on_host = type == CU_MEMORYTYPE_HOST && managed == 0;
  trace::Acquire pool = located({on_host ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, ordinal});
  pool.kind = managed != 0 ? Kind::managed : Kind::pool;
  return pool;
}

}  // namespace

trace::Acquire located(const CUmemLocation& location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) return {.device = trace::DeviceId::none, .space = Space::pinned};
  return {.device = meter::use(location.id), .space = Space::device};
}

void add_created(Call& call, const CUmemoryPool* pool, const CUmemPoolProps& properties) {
  if (properties.allocType != CU_MEM_ALLOCATION_TYPE_PINNED) return;  // its first block will describe it
  trace::Acquire event = located(properties.location);
  event.kind = Kind::pool;
  add(call, key_of(*pool), event);
}

bool remove(CUmemoryPool handle) {
  const std::lock_guard lock(mutex);
  Pool* pool = handle == nullptr ? nullptr : find(key_of(handle));
  if (pool != nullptr) pool->removed_key = pool->key.exchange(0);
  return pool != nullptr;
}

void restore(CUmemoryPool handle) {
  const std::lock_guard lock(mutex);
  for (Pool& pool : slots()) {
    if (pool.key == 0 && pool.removed_key == key_of(handle) && find(key_of(handle)) == nullptr)
      pool.key = key_of(handle);
  }
}

trace::Acquire describe_block(Call& call, CUdeviceptr block, std::size_t bytes) {
  CUmemoryPool handle = nullptr;
  driver::cuPointerGetAttribute(&handle, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, block);
  const Pool* pool = handle == nullptr ? nullptr : find(key_of(handle));
  if (pool == nullptr && handle != nullptr) pool = add(call, key_of(handle), describe_pool_of(block));
  if (pool == nullptr) return {.bytes = bytes, .device = call.place().device, .kind = Kind::pool_block};
  if (pool->kind == Kind::managed) return {.bytes = bytes, .device = call.place().device, .kind = Kind::managed};
  return {
      .bytes = bytes, .parent = key_of(handle), .device = pool->device, .space = pool->space, .kind = Kind::pool_block};
}

std::uint64_t graph_pool(Call& call, trace::DeviceId device) {
  const std::uint64_t key = 1 + static_cast<int>(device);  // no handle, being an address, is so small
  if (find(key) == nullptr) add(call, key, {.device = device, .kind = Kind::graph_pool});
  return key;
}

void set_freeing_stream(CUstream stream) {
  if (freeing_stream.load(std::memory_order_relaxed) != ~key_of(stream)) freeing_stream = ~key_of(stream);
}

bool take_freeing_stream() {
  return freeing_stream.load(std::memory_order_relaxed) != 0 && freeing_stream.exchange(0) != 0;
}

void note_growth(Call& call, const trace::Acquire& block, CUstream stream) {
  if (const std::uint64_t freeing = freeing_stream; freeing == 0 || freeing == ~key_of(stream)) return;
  call.lane().writer.write(trace::Measure{.head = {.time = now()},
                                          .bytes = static_cast<std::int64_t>(block.bytes),
                                          .subject = block.parent,
                                          .stack = call.stack(),
                                          .device = block.device,
                                          .reading = trace::Reading::passed_over});
}

void write_sizes(Writer& writer) {
  const std::lock_guard lock(mutex);
  for (const Pool& pool : slots()) {
    if (pool.key == 0 || pool.kind == Kind::managed) continue;
    cuuint64_t size = 0;
    const CUresult result = pool.kind == Kind::graph_pool
                                ? driver::cuDeviceGetGraphMemAttribute(static_cast<CUdevice>(pool.device),
                                                                       CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &size)
                                : driver::cuMemPoolGetAttribute(reinterpret_cast<CUmemoryPool>(pool.key.load()),
                                                                CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &size);
    if (result != CUDA_SUCCESS) continue;
    writer.write(trace::Measure{.head = {.time = now()},
                                .bytes = static_cast<std::int64_t>(size),
                                .subject = pool.key,
                                .device = pool.device,
                                .reading = trace::Reading::pool_size});
  }
}

void forget_parent() {
  mutex.reset();
  for (Pool& pool : slots()) pool.key = 0;
}

}  // namespace tallymem::record::cuda::pools
