#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "working.h"

using namespace test_driver;

struct CUmemPoolHandle_st {
  int device;
  std::int64_t cap;
  std::int64_t threshold = 0;
  std::int64_t reserved = 0;
  std::int64_t used = 0;
  std::map<CUstream, std::int64_t> waiting;  // freed behind queued work, which only that stream can use again
};

namespace {

struct Block {
  std::int64_t bytes;
  CUcontext context;  // or else a pool
  CUmemoryPool pool;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  bool is_freed = false;
  bool is_a_graphs = false;
};

auto& blocks = *new std::map<CUdeviceptr, Block>;
auto& pools = *new std::set<CUmemoryPool>;

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

/// Addresses are never used again, and a block is followed by a page that faults.
CUdeviceptr add_block(const Block& block) {
  constexpr std::int64_t page = 4096;
  const std::int64_t room = round_up(block.bytes, page);
  void* const start = mmap(nullptr, room + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED || mprotect(start, room, PROT_READ | PROT_WRITE) != 0) misuse("the host is full");
  return blocks.emplace(reinterpret_cast<CUdeviceptr>(start), block).first->first;
}

void remove_block(CUdeviceptr address) {
  const auto entry = blocks.extract(address);
  if (entry.empty()) return;  // with its context
  const Block& block = entry.mapped();
  madvise(host(address), block.bytes, MADV_DONTNEED);
  mprotect(host(address), block.bytes, PROT_NONE);
  if (block.pool == nullptr && block.type == CU_MEMORYTYPE_DEVICE) take(block.context, -block.bytes);
}

auto block_at(CUdeviceptr address) {
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return blocks.end();
  --found;
  return address - found->first < static_cast<CUdeviceptr>(found->second.bytes) ? found : blocks.end();
}

Block& to_free(CUdeviceptr address) {
  const auto found = blocks.find(address);
  if (found == blocks.end() || found->second.is_freed) misuse("memory was freed that is not live");
  return found->second;
}

std::int64_t needed(CUmemoryPool pool, CUstream stream = nullptr, std::int64_t more = 0) {
  std::int64_t bytes = pool->used + more;
  for (const auto& [behind, waiting] : pool->waiting)
    bytes += behind == stream ? std::max(waiting - more, 0L) : waiting;
  return round_up(bytes, pool_step);
}

void shrink(CUmemoryPool pool, std::int64_t keep) {
  const std::int64_t kept = std::min(pool->reserved, std::max(needed(pool), keep));
  take(pool->device, kept - pool->reserved);
  pool->reserved = kept;
}

}  // namespace

void test_driver::shrink_pools() {
  for (CUmemoryPool pool : pools) shrink(pool, pool->threshold);
}

void test_driver::forget_allocations_of(CUcontext context) {
  end_streams_of(context);
  for (auto entry = blocks.begin(); entry != blocks.end();) {
    if (const auto& [address, block] = *entry++; block.context == context) remove_block(CUdeviceptr{address});
  }
}

extern "C" {

int test_driver_blocks() {
  const Lock lock(mutex);
  return static_cast<int>(blocks.size());
}

void test_driver_touch(const void* start, std::size_t bytes) {
  const Lock lock(mutex);
  const auto address = reinterpret_cast<CUdeviceptr>(start);
  const auto found = block_at(address);
  if (found == blocks.end() || address + bytes > found->first + found->second.bytes)
    misuse("queued work touched memory that is not allocated");
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  const Lock lock(mutex);
  const auto size = static_cast<std::int64_t>(bytes);
  if (is_refused() || !take(current, size)) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = add_block({size, current});
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void** address, std::size_t bytes) {
  const Lock lock(mutex);
  if (is_refused()) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = host(add_block({static_cast<std::int64_t>(bytes), current, nullptr, CU_MEMORYTYPE_HOST}));
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  const Lock lock(mutex);
  if (current != nullptr && current->users == 0) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  const Block& block = to_free(address);
  if (block.is_a_graphs) misuse("an address was freed that a graph had only reserved");
  if (block.pool != nullptr) block.pool->used -= block.bytes;
  remove_block(address);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) { return cuMemFree_v2(reinterpret_cast<CUdeviceptr>(address)); }

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const Lock lock(mutex);
  if (is_refused()) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto cap = static_cast<std::int64_t>(properties->maxSize);
  pools.insert(*pool = new CUmemPoolHandle_st{properties->location.id, cap == 0 ? capacity : round_up(cap, pool_step)});
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  const Lock lock(mutex);
  if (pool->reserved != 0) misuse("destroying a pool that has memory is not modelled");
  pools.erase(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute, void* value) {
  const Lock lock(mutex);
  *static_cast<cuuint64_t*>(value) = pool->reserved;
  return unsafe_during_capture();
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute, void* value) {
  const Lock lock(mutex);
  pool->threshold = *static_cast<std::int64_t*>(value);
  return unsafe_during_capture();
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t keep) {
  const Lock lock(mutex);
  shrink(pool, static_cast<std::int64_t>(keep));
  return unsafe_during_capture();
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool, CUstream stream) {
  const Lock lock(mutex);
  if (context_of(stream)->device != pool->device) misuse("a pool was used on another device's stream");
  if (!is_captured(stream) && unsafe_during_capture() != CUDA_SUCCESS) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (is_refused() || bytes >= capacity) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto size = static_cast<std::int64_t>(bytes);
  if (is_captured(stream)) {
    *address = add_block({.bytes = size, .pool = pool, .is_a_graphs = true});
    capture_allocation(stream, *address, bytes);
    return CUDA_SUCCESS;
  }
  const std::int64_t reserved = std::max(pool->reserved, needed(pool, resolve(stream), size));
  if (reserved > pool->cap || !take(pool->device, reserved - pool->reserved)) return CUDA_ERROR_OUT_OF_MEMORY;
  pool->reserved = reserved;
  pool->used += size;
  std::int64_t& waiting = pool->waiting[resolve(stream)];
  waiting = std::max(waiting - size, 0L);
  *address = add_block({size, nullptr, pool});
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  const Lock lock(mutex);
  Block& block = to_free(address);
  if (is_spoiled(stream)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (is_captured(stream) ? !block.is_a_graphs : unsafe_during_capture() != CUDA_SUCCESS)
    return CUDA_ERROR_INVALID_VALUE;
  block.is_freed = true;
  if (block.is_a_graphs) return CUDA_SUCCESS;
  CUmemoryPool pool = block.pool;
  const std::int64_t size = block.bytes;
  if (pool != nullptr) pool->used -= size;
  stream = resolve(stream);
  if (pool != nullptr) pool->waiting[stream] += size;
  // A pool's calls need no context.
  CUcontext selected = pool != nullptr ? std::exchange(current, context_of(stream)) : current;
  queue(stream, [=] {
    if (pool != nullptr) pool->waiting[stream] = std::max(pool->waiting[stream] - size, 0L);
    remove_block(address);
  });
  current = selected;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
  const Lock lock(mutex);
  const auto found = block_at(address);
  if (found == blocks.end() || found->second.is_freed || found->second.is_a_graphs) return CUDA_SUCCESS;
  const auto& [start, block] = *found;
  for (unsigned index = 0; index < count; ++index) {
    const auto answer = [&](CUpointer_attribute asked, auto value) {
      if (attributes[index] == asked) *static_cast<decltype(value)*>(values[index]) = value;
    };
    answer(CU_POINTER_ATTRIBUTE_CONTEXT, block.context);
    answer(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, block.type);
    answer(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block.pool != nullptr ? block.pool->device : block.context->device);
    answer(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, block.pool);
    answer(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start);
    answer(CU_POINTER_ATTRIBUTE_RANGE_SIZE, block.bytes);
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return cuPointerGetAttributes(1, &attribute, &value, address);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  queue(stream, [=] { std::memcpy(host(to), host(from), bytes); });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  queue(stream, [=] { std::memset(host(to), value, bytes); });
  return CUDA_SUCCESS;
}
}
