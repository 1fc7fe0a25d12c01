// A long job with a slow leak: soak EVENTS THREADS EVENTS_A_SECOND [device]. Each thread replaces small blocks at
// random, on the heap or on the test driver, and the first loses one block in each of 2,000 steps.
#include <chrono>
#include <random>
#include <thread>
#include <vector>

#include "../tests/programs/program.h"

namespace {

constexpr long steps = 2000;
constexpr std::size_t lost_bytes = 16 << 10;

bool is_on_device;

[[gnu::always_inline]] inline std::uintptr_t take(std::size_t bytes) {
  CUdeviceptr block = 0;
  if (!is_on_device) return reinterpret_cast<std::uintptr_t>(std::calloc(1, bytes));
  OK(cuMemAllocAsync(&block, bytes, nullptr));
  return block;
}

void give(std::uintptr_t block) {
  is_on_device ? OK(cuMemFreeAsync(block, nullptr)) : std::free(reinterpret_cast<void*>(block));
}

[[gnu::noinline]] void lose_a_block() { EXPECT(take(lost_bytes) != 0); }

void work(long worker, long events, double events_a_second) {
  if (is_on_device) use_device();
  std::minstd_rand random(worker + 1);
  std::vector<std::uintptr_t> blocks(1000);
  for (std::uintptr_t& block : blocks) block = take(64);
  const std::chrono::duration<double> step_time(static_cast<double>(events) / steps / events_a_second);
  const auto began = std::chrono::steady_clock::now();
  for (long step = 1, made = 0; step <= steps; ++step) {
    for (; made < events * step / steps; made += 2) {
      std::uintptr_t& block = blocks[random() % blocks.size()];
      give(block);
      block = take(16 + random() % 256);
    }
    if (worker == 0) lose_a_block();
    if (is_on_device) OK(launch());
    std::this_thread::sleep_until(began + step * step_time);
  }
  for (const std::uintptr_t block : blocks) give(block);
}

}  // namespace

int main(int count, char** words) {
  EXPECT(count >= 4);
  const long threads = std::stol(words[2]);
  is_on_device = count > 4;
  std::puts("ready");
  std::fflush(stdout);
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (long worker = 0; worker < threads; ++worker)
    workers.emplace_back(work, worker, std::stol(words[1]) / threads,
                         std::stod(words[3]) / static_cast<double>(threads));
}
