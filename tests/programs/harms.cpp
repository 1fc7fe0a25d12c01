// Programs that a careless recorder would break. Each checks for itself that it was left alone.
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <csignal>
#include <fstream>
#include <thread>
#include <vector>

#include "program.h"

namespace {

void churn(int pairs) {
  const CUdeviceptr neighbour = allocate(256);
  for (int pair = 0; pair < pairs; ++pair) OK(cuMemFree_v2(allocate(256)));
  OK(cuMemFree_v2(neighbour));
}

int count_entries(const char* folder) {
  DIR* listing = opendir(folder);
  int count = 0;
  while (readdir(listing) != nullptr) ++count;
  closedir(listing);
  return count;
}

long resident_kib() {
  std::ifstream status("/proc/self/smaps_rollup");
  long size = 0;
  for (std::string word; status >> word;) {
    if (word == "Rss:") status >> size;
  }
  return size;
}

void expect_success_of(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void on_stack_of(std::size_t bytes, void* (*body)(void*)) {
  pthread_attr_t attributes;
  pthread_t thread{};
  pthread_attr_init(&attributes);
  EXPECT(pthread_attr_setstacksize(&attributes, bytes) == 0 &&
         pthread_create(&thread, &attributes, body, nullptr) == 0);
  pthread_join(thread, nullptr);
}

void small_stack() {
  on_stack_of(16 << 10, [](void*) -> void* {
    use_device();
    churn(1000);
    return nullptr;
  });
}

void no_footprint() {
  const int descriptors = count_entries("/proc/self/fd");
  use_device();
  churn(20'000);
  EXPECT(count_entries("/proc/self/fd") == descriptors && count_entries("/proc/self/task") == 3);
  for (int signal = 1; signal < SIGRTMIN - 2; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    EXPECT(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
  allocate(256);  // with a neighbour, the test driver leaves errno alone itself
  errno = EDOM;
  for (int pair = 0; pair < 50'000; ++pair) OK(cuMemFree_v2(allocate(256)));
  EXPECT(errno == EDOM);
}

/// The child would wait for ever for the loader's lock if its unwinder asked for it.
void fork_during_module_walk() {
  static std::barrier steps(2);
  std::jthread walker([] {
    dl_iterate_phdr(
        [](dl_phdr_info*, std::size_t, void*) { return steps.arrive_and_wait(), steps.arrive_and_wait(), 1; }, nullptr);
  });
  steps.arrive_and_wait();
  const pid_t child = fork();
  if (child == 0) {
    CUdeviceptr start = 0;
    OK(cuMemAddressReserve(&start, 4 * MiB, 0, 0, 0));
    _exit(0);
  }
  steps.arrive_and_wait();
  expect_success_of(child);
}

void forks(pid_t (*how)()) {
  use_device();
  allocate(2 * MiB);
  const pid_t child = how();
  if (child == 0) {
    CUdeviceptr start = 0;
    for (int count = 0; count < 300; ++count) OK(cuMemAddressReserve(&start, MiB, 0, 0, 0));
    _exit(0);
  }
  expect_success_of(child);
  allocate(4 * MiB);
}

void vfork_then_killed() {
  use_device();
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(0);
  expect_success_of(child);
  raise(SIGKILL);
}

void execs() {
  use_device();
  allocate(2 * MiB);
  execl("/proc/self/exe", "harms", "after_destructors", nullptr);
}

void after_destructors() {
  static pthread_key_t key;
  use_device();
  pthread_key_create(&key, [](void*) { allocate(6 * MiB); });
  std::thread([] {
    use_device();
    pthread_setspecific(key, &key);
    allocate(4 * MiB);
  }).join();
  std::atexit([] { allocate(8 * MiB); });
}

void limit_file_size() {
  use_device();
  const rlimit limit{64 << 10, 64 << 10};
  setrlimit(RLIMIT_FSIZE, &limit);
  for (int step = 0; step < 100; ++step) {
    allocate(256);
    OK(launch());
    churn(100);
  }
}

void no_descriptors_left() {
  use_device();
  const rlimit limit{3, 3};
  setrlimit(RLIMIT_NOFILE, &limit);
  churn(1000);
}

void own_file_as_stderr() {
  EXPECT(dup2(open("results", O_WRONLY | O_CREAT, 0600), STDERR_FILENO) == STDERR_FILENO);
  no_descriptors_left();
}

void forks_that_cannot_record() {
  const rlimit limit{3, 3};
  setrlimit(RLIMIT_NOFILE, &limit);
  for (int count = 0; count < 3; ++count) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success_of(child);
  }
}

void reentered() {
  use_device();
  std::signal(SIGUSR1, [](int) { allocate(2 * MiB); });
  test_driver_interrupt_next_query([] { raise(SIGUSR1); });
  allocate(4 * MiB);
  allocate(6 * MiB);
}

void killed() {
  use_device();
  for (int count = 0; count < 5000; ++count) allocate(256);
  raise(SIGKILL);
}

/// Prints its resident size while all its threads are busy ones.
void busy_threads(int count, int pairs) {
  CUcontext context = use_device();
  std::barrier all(count, []() noexcept { std::printf("%ld\n", resident_kib()); });
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&] {
      OK(cuCtxSetCurrent(context));
      churn(pairs);
      all.arrive_and_wait();
    });
  }
}

void short_threads() {
  CUcontext context = use_device();
  for (int index = 0; index < 3000; ++index) {
    std::thread([=] {
      OK(cuCtxSetCurrent(context));
      churn(1);
    }).join();
  }
  std::printf("%ld\n", resident_kib());
}

/// A query of the recorder's in the strict mode would spoil the capture.
void capture() {
  use_device();
  CUdeviceptr block = 0;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  OK(cuMemAllocAsync(&block, MiB, nullptr));
  OK(cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  test_driver_take_in_next_call(2 * MiB);
  OK(launch());
  OK(cuMemAllocAsync_ptsz(&block, 5 * MiB, nullptr));
  OK(cuMemFreeAsync_ptsz(block, nullptr));
  OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphLaunch(executable, nullptr));
}

}  // namespace

int main(int count, char** words) {
  return run_named({{"small_stack", small_stack},
                    {"no_footprint", no_footprint},
                    {"fork_during_module_walk", fork_during_module_walk},
                    {"fork", [] { forks(fork); }},
                    {"raw_fork", [] { forks([] { return static_cast<pid_t>(syscall(SYS_fork)); }); }},
                    {"vfork_then_killed", vfork_then_killed},
                    {"exec", execs},
                    {"after_destructors", after_destructors},
                    {"limit_file_size", limit_file_size},
                    {"no_descriptors_left", no_descriptors_left},
                    {"own_file_as_stderr", own_file_as_stderr},
                    {"forks_that_cannot_record", forks_that_cannot_record},
                    {"reentered", reentered},
                    {"killed", killed},
                    {"one_busy_thread", [] { busy_threads(1, 500'000); }},
                    {"many_busy_threads", [] { busy_threads(256, 4000); }},
                    {"short_threads", short_threads},
                    {"capture", capture}},
                   count, words);
}
