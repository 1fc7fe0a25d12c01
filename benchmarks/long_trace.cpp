// Makes a trace for replay.py on the test driver: long_trace EVENTS THREADS LIVE. Each thread replaces random blocks
// among its share of LIVE, from 64 different stacks. Once, for an instant, the first takes 1 GiB.
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "../tests/programs/program.h"

namespace {

volatile int sink;

[[gnu::noinline]] void allocate_at(unsigned depth, CUdeviceptr& block) {
  depth == 0 ? OK(cuMemAllocAsync(&block, 256, nullptr)) : allocate_at(depth - 1, block);
  sink = 1;
}

}  // namespace

int main(int count, char** words) {
  EXPECT(count == 4);
  const long threads = std::stol(words[2]);
  const long events = std::stol(words[1]) / threads;
  const long live = std::stol(words[3]) / threads;
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (long worker = 0; worker < threads; ++worker) {
    workers.emplace_back([=] {
      use_device();
      std::minstd_rand random(worker + 1);
      std::vector<CUdeviceptr> blocks(live);
      for (CUdeviceptr& block : blocks) allocate_at(0, block);
      for (long written = live; written < events; written += 2) {
        CUdeviceptr& block = blocks[random() % live];
        OK(cuMemFreeAsync(block, nullptr));
        allocate_at(random() % 64, block);
        if (worker == 0 && (written - live) / 2 == (events - live) / 5) OK(cuMemFree_v2(allocate(1024 * MiB)));
      }
    });
  }
}
