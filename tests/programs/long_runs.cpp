// Programs that write many times a small limit on their trace. The patient ones wait for room, so that no test depends
// on how fast `run` makes it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <deque>
#include <semaphore>
#include <thread>
#include <vector>

#include "../../src/trace/allowance.h"
#include "control.h"
#include "program.h"

namespace {

using tallymem::trace::Allowance;

template <class T>
T& mapped(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR);
  void* page = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  EXPECT(page != MAP_FAILED && close(file) == 0);
  return *static_cast<T*>(page);
}

Allowance& allowance() {
  static auto& page = mapped<Allowance>(std::string(std::getenv("TALLYMEM_RUN")) + "/allowance");
  return page;
}

void wait_for_room() {
  Allowance& page = allowance();
  while (Allowance::read(page.used) > (page.halfway() + page.ceiling(Allowance::Use::events)) / 2) usleep(500);
}

[[gnu::always_inline]] inline CUdeviceptr from_pool(std::size_t bytes) {
  CUdeviceptr block = 0;
  OK(cuMemAllocAsync(&block, bytes, nullptr));
  return block;
}

[[gnu::noinline]] void churn(int pairs, bool is_patient = true) {
  for (int pair = 0; pair < pairs; ++pair) {
    if (is_patient && pair % 50 == 0) wait_for_room();
    OK(cuMemFreeAsync(from_pool(512), nullptr));
  }
}

/// All that it does early is folded by the end. One of its threads sleeps through that, in its first chunk.
void eventful() {
  CUcontext context = use_device();
  std::binary_semaphore has_begun(0), may_end(0);
  std::jthread sleeper([&] {
    OK(cuCtxSetCurrent(context));
    const CUdeviceptr block = allocate(8 * MiB);
    has_begun.release();
    may_end.acquire();
    OK(cuMemFree_v2(block));
  });
  has_begun.acquire();
  const CUdeviceptr freed_early = allocate(1000 * MiB);  // the peak
  OK(cuMemFree_v2(freed_early));
  std::puts("ready");
  std::fflush(stdout);
  for (int step = 0; step < 200; ++step) {
    from_pool(MiB);  // leaks
    OK(launch());
    churn(400);
  }
  may_end.release();
  sleeper.join();
  EXPECT(cuMemFree_v2(freed_early + 256) != CUDA_SUCCESS);
  std::printf("%#llx\n", freed_early);
}

/// Healthy, with more live blocks than a checkpoint keeps apart. It replaces them all several times.
void large_cache() {
  use_device();
  std::deque<CUdeviceptr> cache;
  for (std::size_t step = 0; step < 100'000; ++step) {
    if (step % 50 == 0) wait_for_room(), OK(launch());
    cache.push_back(from_pool(256 * (1 + step * 7919 % 16)));
    if (cache.size() <= 20'000) continue;
    OK(cuMemFreeAsync(cache.front(), nullptr));
    cache.pop_front();
  }
  for (const CUdeviceptr block : cache) wait_for_room(), OK(cuMemFreeAsync(block, nullptr));
}

/// Fills the trace while `run` is stopped, goes on for a while without room, and then with it.
void outruns_run() {
  use_device();
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
  std::vector<CUdeviceptr> blocks;
  for (int step = 0; step < 100; ++step) {
    blocks.push_back(allocate(2 * MiB));
    OK(launch());
    churn(20, false);
  }
  churn(40'000, false);
  for (const CUdeviceptr block : blocks) OK(cuMemFree_v2(block));
  std::puts("full");
  std::fflush(stdout);
  if (std::getchar() != '\n') return;
  wait_for_room();
  allocate(333 * MiB);  // after the gap
}

/// Early in its leak there is no room for a moment, and that moment is then folded.
void leaks_around_a_gap() {
  use_device();
  for (int step = 0; step < 200; ++step) {
    from_pool(MiB);
    OK(launch());
    usleep(10'000);
    if (step > 10) churn(100);
    if (step != 10) continue;
    kill(getppid(), SIGSTOP);
    const std::uint64_t used = std::atomic_ref(allowance().used).exchange(allowance().ceiling(Allowance::Use::events));
    churn(200, false);
    std::atomic_ref(allowance().used) = used;
    kill(getppid(), SIGCONT);
  }
}

/// Counts in the file `published` each block that it keeps, once the call has returned.
void until_killed() {
  CUcontext context = use_device();
  auto& published = mapped<std::atomic<std::uint64_t>>("published");
  const auto work = [&] {
    OK(cuCtxSetCurrent(context));
    for (;;) {
      from_pool(1024);  // kept
      ++published;
      churn(10);
      std::free(std::malloc(100));
    }
  };
  const std::jthread second(work), third(work);
  work();
}

template <int Depth>
[[gnu::noinline]] void allocate_by(unsigned path) {
  if constexpr (Depth == 0) {
    churn(1);
  } else if (path % 2 != 0) {  // NOLINT(bugprone-branch-clone)
    allocate_by<Depth - 1>(path / 2);
    asm volatile("#odd");
  } else {
    allocate_by<Depth - 1>(path / 2);
    asm volatile("#even");
  }
}

/// Its leak begins before its stacks would have filled the trace.
void many_stacks() {
  use_device();
  for (unsigned path = 0; path < 8000; ++path) {
    if (path % 100 == 0) from_pool(MiB), OK(launch());
    allocate_by<60>(path);
  }
}

void in_a_child(const std::function<void()>& work) {
  wait_for_room();
  if (fork() == 0) work(), _exit(0);
  EXPECT(wait(nullptr) > 0);
}

void churn_heap(int pairs) {
  for (int pair = 0; pair < pairs; ++pair) std::free(std::malloc(100));
}

/// Each has too many events to be a trifle, and too few for a part of them to be worth folding.
void middling_processes() {
  for (int child = 0; child < 80; ++child) in_a_child([] { churn_heap(4000); });
}

/// Each comes to rest in a segment that the first thread then fills.
void sleeping_threads() {
  for (int thread = 0; thread < 200; ++thread) {
    std::binary_semaphore has_written(0);
    std::thread([&] { churn_heap(1), has_written.release(), pause(); }).detach();
    has_written.acquire();
    wait_for_room();
    churn_heap(1000);
  }
}

/// As processes do that are killed just after they have taken some.
void loses_room() {
  for (int round = 0; round < 100; ++round) {
    wait_for_room();
    EXPECT(allowance().take(32 << 10, Allowance::Use::events));
    churn_heap(100);
  }
}

/// The largest ends with no exit, and early.
void one_large_among_small() {
  in_a_child([] {
    std::memset(std::malloc(64 * MiB), 1, 64 * MiB);
    usleep(500'000);
    raise(SIGKILL);
  });
  for (int child = 0; child < 150; ++child) in_a_child([] { execl("/bin/true", "true", nullptr); });
}

/// As a build does. One of them, which is no larger than the others, has a bad free.
void many_processes() {
  for (int child = 0; child < 400; ++child) {
    in_a_child([child] {
      churn_heap(1);
      if (child == 3) use_device(), EXPECT(cuMemFree_v2(allocate(256) + 8) != CUDA_SUCCESS);
    });
  }
}

}  // namespace

int main(int count, char** words) {
  return run_named({{"eventful", eventful},
                    {"large_cache", large_cache},
                    {"outruns_run", outruns_run},
                    {"leaks_around_a_gap", leaks_around_a_gap},
                    {"until_killed", until_killed},
                    {"many_stacks", many_stacks},
                    {"middling_processes", middling_processes},
                    {"sleeping_threads", sleeping_threads},
                    {"loses_room", loses_room},
                    {"one_large_among_small", one_large_among_small},
                    {"many_processes", many_processes}},
                   count, words);
}
