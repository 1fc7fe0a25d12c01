// A program for each kind of finding that needs no library, and for its healthy twin.
#include <dlfcn.h>
#include <unistd.h>

#include <vector>

#include "program.h"

namespace {

constexpr std::int64_t GiB = 1024 * MiB;
constexpr int steps = 40;
long number;

void one_pointer() {
  CUdeviceptr pointer = 0;
  for (int device = 0; device < test_driver::devices; ++device) {
    use_device(device);
    OK(cuMemAlloc_v2(&pointer, 64 * MiB));  // ONE POINTER
  }
  for (int device = 0; device < test_driver::devices; ++device) {
    use_device(device);
    cuMemFree_v2(pointer);  // SAME FREE
  }
}

/// Frees nothing, so that only the copies tell it from a leak.
void copied_away() {
  static auto& copies = *new std::vector<CUdeviceptr>;
  CUdeviceptr pointer = 0;
  for (int device = 0; device < test_driver::devices; ++device) {
    use_device(device);
    OK(cuMemAlloc_v2(&pointer, 64 * MiB));
    copies.push_back(pointer);
  }
}

void poisoned() {
  std::vector<CUdeviceptr> buffers(steps);
  for (CUdeviceptr& buffer : buffers) OK(cuMemAlloc_v2(&buffer, 4 * MiB));
  OK(launch());
  test_driver_poison();
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  for (const CUdeviceptr buffer : buffers) EXPECT(cuMemFree_v2(buffer) == CUDA_ERROR_ILLEGAL_ADDRESS);
  std::exit(1);
}

void fail_to_allocate(std::size_t bytes) {
  CUdeviceptr pointer = 0;
  EXPECT(cuMemAlloc_v2(&pointer, bytes) == CUDA_ERROR_OUT_OF_MEMORY);  // REFUSED
}

void full() {
  CUdeviceptr held = 0;
  OK(cuMemAlloc_v2(&held, 2 * GiB));  // HELD
  fail_to_allocate(4 * GiB);
  std::exit(1);
}

/// Keeps one block in each of 128 pages, and leaves 16 MiB of the device free.
void fragmented() {
  using namespace test_driver;
  constexpr std::size_t per_page = 32;
  std::vector<CUdeviceptr> blocks(128 * per_page);
  for (CUdeviceptr& block : blocks) OK(cuMemAlloc_v2(&block, page_bytes / per_page));
  allocate(capacity - used_by_others - context_bytes - 128 * page_bytes - 16 * MiB);
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (index % per_page != 0) OK(cuMemFree_v2(blocks[index]));
  }
  fail_to_allocate(128 * MiB);
  std::exit(1);
}

void out_of_addresses() {
  CUdeviceptr start = 0;
  OK(cuMemAddressReserve(&start, 32768 * GiB, 0, 0, 0));
  EXPECT(cuMemAddressReserve(&start, 102400 * GiB, 0, 0, 0) == CUDA_ERROR_OUT_OF_MEMORY);  // NO ADDRESSES
  std::exit(1);
}

void retry() {
  const CUdeviceptr cache = allocate(10 * GiB);
  CUdeviceptr pointer = 0;
  while (cuMemAlloc_v2(&pointer, 8 * GiB) != CUDA_SUCCESS) OK(cuMemFree_v2(cache));  // RETRIED
  OK(cuMemFree_v2(pointer));
}

void pool_keeps() {
  CUdeviceptr block = 0;
  OK(cuMemAllocAsync(&block, 512 * MiB, nullptr));
  OK(cuMemFreeAsync(block, nullptr));
}

void rounded_up() {
  std::vector<CUdeviceptr> blocks(1024);
  for (CUdeviceptr& block : blocks) OK(cuMemAlloc_v2(&block, MiB / 2));  // ROUNDED
  usleep(1'300'000);
  for (const CUdeviceptr block : blocks) OK(cuMemFree_v2(block));
}

void backlog() {
  CUmemoryPool pool = create_pool();
  for (int step = 0; step < 6; ++step) {
    CUstream stream = nullptr;
    CUdeviceptr block = 0;
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAllocFromPoolAsync(&block, GiB, pool, stream));  // QUEUED
    OK(launch());
    OK(cuMemFreeAsync(block, stream));
    OK(cuStreamDestroy_v2(stream));
    test_driver_set_waiting(pool, (step + 1) * GiB);
  }
  test_driver_set_waiting(pool, 0);
  OK(cuCtxSynchronize());
}

void large_stack() {
  test_driver_take_in_next_call(3 * GiB);
  OK(cuLaunchKernel(reinterpret_cast<CUfunction>(16384), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));  // STACK
}

void still_mapped() {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUdeviceptr start = 0;
  OK(cuMemAddressReserve(&start, 8 * MiB * steps, 0, 0, 0));
  for (int step = 0; step < steps; ++step) {
    CUmemGenericAllocationHandle memory = 0;
    OK(cuMemCreate(&memory, 8 * MiB, &properties, 0));  // MAPPED
    OK(cuMemMap(start + 8 * MiB * step, 8 * MiB, 0, memory, 0));
    OK(launch());
    OK(cuMemRelease(memory));  // IN VAIN
  }
}

void history() {
  std::vector<CUdeviceptr> kept;
  for (int step = 0; step < steps; ++step) {
    OK(cuMemAlloc_v2(&kept.emplace_back(), 4 * MiB));  // HISTORY
    OK(launch());
  }
  for (const CUdeviceptr buffer : kept) OK(cuMemFree_v2(buffer));
}

/// Prints the step that fails.
void leak_for_steps() {
  for (long step = 1; step <= number; ++step) {
    CUdeviceptr buffer = 0;
    if (cuMemAlloc_v2(&buffer, 100 * MiB) != CUDA_SUCCESS) {  // EACH STEP
      std::printf("%ld\n", step);
      std::exit(1);
    }
    OK(launch());
  }
}

// What NVTX's headers do to let a tool in, for nvtxRangePushA alone.
int (*push_range)(const char*);

int slots_of(int module, void*** slots, unsigned* count) {
  constexpr int core = 1;
  static void* table[16] = {};
  table[9] = static_cast<void*>(&push_range);
  *slots = table;
  *count = std::size(table);
  return static_cast<int>(module == core);
}

const void* table_of(unsigned) {
  static const struct {
    std::size_t size;
    decltype(&slots_of) slots;
  } callbacks{sizeof callbacks, slots_of};
  return &callbacks;
}

/// Leaks in every other range, so that repetition alone would count half as many steps.
void marked_steps() {
  void* attach = dlsym(dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY), "InitializeInjectionNvtx2");
  EXPECT(attach != nullptr && reinterpret_cast<int (*)(decltype(&table_of))>(attach)(table_of) != 0);
  for (int step = 0; step <= 2 * steps; ++step) {
    push_range(("time step " + std::to_string(step)).c_str());
    if (step % 2 == 0) allocate(4 * MiB);
    OK(launch());
  }
}

}  // namespace

int main(int count, char** words) {
  use_device();
  if (count > 2) number = std::strtol(words[2], nullptr, 10);
  return run_named({{"one_pointer", one_pointer},
                    {"copied_away", copied_away},
                    {"poisoned", poisoned},
                    {"full", full},
                    {"fragmented", fragmented},
                    {"out_of_addresses", out_of_addresses},
                    {"retry", retry},
                    {"pool_keeps", pool_keeps},
                    {"rounded_up", rounded_up},
                    {"backlog", backlog},
                    {"large_stack", large_stack},
                    {"still_mapped", still_mapped},
                    {"history", history},
                    {"leak_for_steps", leak_for_steps},
                    {"marked_steps", marked_steps}},
                   count, words);
}
