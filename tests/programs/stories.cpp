// Programs with a known memory story.
#include <sys/syscall.h>
#include <unistd.h>

#include <barrier>
#include <thread>
#include <vector>

#include "program.h"

namespace {

void leak() {
  use_device();
  allocate(64 * MiB);
  for (int step = 0; step < 50; ++step) {
    CUdeviceptr scratch = 0;
    OK(cuMemAlloc_v2(&scratch, 4 * MiB));  // site LEAK
    OK(launch());
  }
  OK(cuDevicePrimaryCtxRelease_v2(0));
}

void leak_through_a_wrapper() {
  use_device();
  for (int step = 0; step < 50; ++step) {
    allocate(4 * MiB);  // site LARGER
    allocate(2 * MiB);  // site SMALLER
    OK(launch());
  }
}

void use_scratch() {
  const CUdeviceptr scratch = allocate(2 * MiB);
  OK(launch());
  OK(cuMemFree_v2(scratch));
}

void run_model() {
  use_scratch();
  for (int layer = 0; layer < 24; ++layer) {
    use_scratch();
    use_scratch();
    use_scratch();
    use_scratch();
  }
}

void leak_beside_layers() {
  use_device();
  for (int step = 0; step < 50; ++step) {
    run_model();
    allocate(4 * MiB);
  }
}

void freed_at_the_end() {
  use_device();
  std::vector<CUdeviceptr> blocks;
  for (int step = 0; step < 50; ++step) {
    blocks.push_back(allocate(4 * MiB));
    OK(launch());
  }
  for (const CUdeviceptr block : blocks) OK(cuMemFree_v2(block));
}

void wait_for_test() {
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

/// Holds 100 MiB, then 1000, fails to get more, and ends with 10.
void phases() {
  use_device();
  const CUdeviceptr first = allocate(100 * MiB);
  wait_for_test();
  const CUdeviceptr second = allocate(900 * MiB);
  OK(cuMemFree_v2(first));
  CUdeviceptr refused = 0;
  EXPECT(cuMemAlloc_v2(&refused, 15'000 * MiB) == CUDA_ERROR_OUT_OF_MEMORY);  // site REFUSED
  EXPECT(cuMemFree_v2(second + 1) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFree_v2(second));
  allocate(10 * MiB);
  OK(cuDevicePrimaryCtxRelease_v2(0));
}

void unseen() {
  use_device();
  test_driver_take_unseen(50 * MiB);
  allocate(4 * MiB);
}

void unseen_and_idle() {
  use_device();
  test_driver_take_unseen(50 * MiB);
  wait_for_test();
}

void privately() {
  use_device();
  test_driver_take_privately(30 * MiB);  // site PRIVATE
  test_driver_take_privately(-10 * MiB);
  for (int query = 0; query < 1000; ++query) test_driver_take_privately(0);
  allocate(4 * MiB);
}

/// Two descriptors are closed without `close`, one before its memory is released and one after.
void closed_unseen() {
  use_device();
  for (const bool before : {true, false}) {
    const auto handle = create_physical(4 * MiB);
    int descriptor = -1;
    OK(cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    if (before) EXPECT(dup2(STDOUT_FILENO, descriptor) == descriptor);
    OK(cuMemRelease(handle));
    if (!before) EXPECT(syscall(SYS_close, descriptor) == 0);
  }
}

template <std::size_t Index>
[[gnu::noinline]] void allocate_at_own_site() {
  CUdeviceptr block = 0;
  OK(cuMemAlloc_v2(&block, 2 * MiB + Index));
  EXPECT(cuMemFree_v2(block + 1) == CUDA_ERROR_INVALID_VALUE);
}

void many_sites() {
  use_device();
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (allocate_at_own_site<Index>(), ...);
  }(std::make_index_sequence<60>());
}

void overlap() {
  static std::barrier both(2);
  CUcontext context = use_device();
  std::jthread other([=] {
    CUstream stream = nullptr;
    OK(cuCtxSetCurrent(context));
    test_driver_take_in_next_call(2 * MiB, [] { both.arrive_and_wait(); });
    OK(cuStreamCreate(&stream, 0));
  });
  test_driver_take_in_next_call(10 * MiB, [] { both.arrive_and_wait(); });
  OK(launch());
}

void two_devices() {
  std::jthread other([] {
    use_device(1);
    allocate(20 * MiB);
  });
  other.join();
  use_device(0);
  const CUdeviceptr block = allocate(6 * MiB);
  allocate(10 * MiB);
  CUdeviceptr pooled = 0;
  OK(cuMemAllocFromPoolAsync(&pooled, 2 * MiB, create_pool(1), nullptr));
  use_device(1);
  OK(cuMemFree_v2(block));
}

void threads() {
  CUcontext context = use_device();
  std::vector<std::jthread> workers;
  workers.reserve(8);
  for (unsigned worker = 0; worker < 8; ++worker) {
    workers.emplace_back([context, seed = worker]() mutable {
      OK(cuCtxSetCurrent(context));
      for (int step = 0; step < 500; ++step) {
        const CUdeviceptr block = allocate(1 + rand_r(&seed) % (step % 4 == 0 ? 9 * MiB : 4096));
        CUdeviceptr ordered = 0;
        OK(cuMemAllocAsync(&ordered, 1 + rand_r(&seed) % (20 * MiB), nullptr));
        OK(cuMemFreeAsync(ordered, nullptr));
        if (step % 8 == 0) OK(cuCtxSynchronize());
        OK(cuMemFree_v2(block));
      }
      OK(cuCtxSynchronize());
    });
  }
}

/// Virtual memory and pools outlive a reset, during which the driver gives no figure.
void reset() {
  use_device();
  CUdeviceptr ordered = 0;
  void* pinned = nullptr;
  allocate(50 * MiB);
  create_physical(8 * MiB);
  OK(cuMemHostAlloc(&pinned, MiB, 0));
  OK(cuMemAllocAsync(&ordered, 32 * MiB, nullptr));
  OK(cuDevicePrimaryCtxReset_v2(0));
  use_device();
  allocate(2 * MiB);
}

void child_graph() {
  use_device();
  CUgraph graphs[2] = {};
  CUgraphExec executable = nullptr;
  for (CUgraph& graph : graphs) OK(cuGraphCreate(&graph, 0));
  CUDA_MEM_ALLOC_NODE_PARAMS block{.bytesize = 32 * MiB};
  OK(cuGraphAddMemAllocNode(nullptr, graphs[1], nullptr, 0, &block));  // site NODE
  CUgraphNodeParams child{.type = CU_GRAPH_NODE_TYPE_GRAPH};
  child.graph.graph = graphs[1];
  OK(cuGraphAddNode(nullptr, graphs[0], nullptr, 0, &child));
  OK(cuGraphInstantiateWithFlags(&executable, graphs[0], 0));
  OK(cuGraphLaunch(executable, nullptr));
}

void default_pool_survives() {
  use_device();
  CUdeviceptr block = 0;
  CUmemoryPool pool = nullptr;
  OK(cuMemAllocAsync(&block, 32 * MiB, nullptr));
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  EXPECT(cuMemPoolDestroy(pool) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFreeAsync(block, nullptr));
  OK(cuCtxSynchronize());
}

void launch_out_of_memory() {
  use_device();
  test_driver_take_in_next_call(test_driver::capacity);
  EXPECT(launch() == CUDA_ERROR_OUT_OF_MEMORY);
}

/// As the runtime starts, and then a thread that never gets a context.
void without_context() {
  CUdeviceptr block = 0;
  OK(cuInit(0));
  EXPECT(cuMemAlloc_v2(&block, 4 * MiB) == CUDA_ERROR_INVALID_CONTEXT);
  use_device();
  OK(cuMemAlloc_v2(&block, 4 * MiB));
  std::thread([&] {
    for (int turn = 0; turn < 2; ++turn) EXPECT(cuMemAlloc_v2(&block, 6 * MiB) == CUDA_ERROR_INVALID_CONTEXT);
    use_device();
    allocate(8 * MiB);
  }).join();
  std::thread([] {
    use_device();
    allocate(6 * MiB);
  }).join();
}

void only_launches() {
  use_device();
  for (int count = 0; count < 10'000; ++count) OK(launch());
}

}  // namespace

int main(int count, char** words) {
  return run_named({{"leak", leak},
                    {"leak_through_a_wrapper", leak_through_a_wrapper},
                    {"leak_beside_layers", leak_beside_layers},
                    {"freed_at_the_end", freed_at_the_end},
                    {"phases", phases},
                    {"unseen", unseen},
                    {"unseen_and_idle", unseen_and_idle},
                    {"privately", privately},
                    {"closed_unseen", closed_unseen},
                    {"many_sites", many_sites},
                    {"overlap", overlap},
                    {"two_devices", two_devices},
                    {"threads", threads},
                    {"reset", reset},
                    {"child_graph", child_graph},
                    {"default_pool_survives", default_pool_survives},
                    {"launch_out_of_memory", launch_out_of_memory},
                    {"without_context", without_context},
                    {"only_launches", only_launches},
                    {"host_physical", [] { create_physical(4 * MiB, {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}); }}},
                   count, words);
}
