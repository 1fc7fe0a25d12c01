// Threads that record one after the other, in an order that ThreadSanitizer cannot see.
#include <atomic>
#include <thread>
#include <vector>

#include "program.h"

int main() {
  std::atomic<int> turn;
  std::vector<std::jthread> threads;
  const auto in_turn = [&](int own, auto fail) {
    threads.emplace_back([&turn, own, fail] {
      while (turn.load(std::memory_order_relaxed) != own) std::this_thread::yield();
      EXPECT(fail() != CUDA_SUCCESS);
      turn.store(own + 1, std::memory_order_relaxed);
    });
  };
  // The test driver takes no lock for these.
  in_turn(0, [] { return cuStreamCreate(nullptr, 0); });
  in_turn(1, [] { return cuModuleLoad(nullptr, ""); });
}
