// Threads that change the recorder's list of graphs one after the other, in an order that ThreadSanitizer cannot see.
#include <atomic>
#include <set>
#include <thread>
#include <vector>

#include "program.h"

int main() {
  use_device();
  std::set<CUgraphExec> executables;
  for (int count = 0; count < 4; ++count) {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    CUDA_MEM_ALLOC_NODE_PARAMS block{.bytesize = MiB};
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(nullptr, graph, nullptr, 0, &block));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    executables.insert(executable);
  }
  std::atomic<std::size_t> turn;
  std::vector<std::jthread> threads;
  threads.reserve(executables.size());
  for (CUgraphExec executable : executables) {
    threads.emplace_back([&turn, own = threads.size(), executable] {
      while (turn.load(std::memory_order_relaxed) != own) std::this_thread::yield();
      OK(cuGraphExecDestroy(executable));
      turn.store(own + 1, std::memory_order_relaxed);
    });
  }
}
