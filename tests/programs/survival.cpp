// Healthy programs to which something drastic happens, or that do something drastic themselves. Each checks that it
// was left alone.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "program.h"

namespace {

constexpr std::size_t page = 4096;
constexpr long close_range_call = 436;
constexpr uid_t nobody = 65534;

using Body = void* (*)(void*);
std::atomic<bool> is_done;

pthread_t start(Body body, void* argument = nullptr) {
  pthread_attr_t attributes;
  pthread_t thread{};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  EXPECT(pthread_create(&thread, &attributes, body, argument) == 0);
  return thread;
}

void* join(pthread_t thread) {
  void* result = nullptr;
  EXPECT(pthread_join(thread, &result) == 0);
  return result;
}

void expect_success_of(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

[[gnu::always_inline]] inline void* map(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(start != MAP_FAILED);
  return start;
}

/// Is recorded in every mode, and may be cancelled or interrupted anywhere.
void churn(int pairs) {
  for (int pair = 0; pair < pairs; ++pair) munmap(map(page), page);
}

/// Keeps the buffers of its last few steps, so that some are live wherever a trace ends.
void work(int steps) {
  constexpr int kept = 4;
  CUdeviceptr buffers[kept] = {};
  void* blocks[kept] = {};
  for (int step = 0; step < steps + kept; ++step) {
    if (step >= kept) OK(cuMemFree_v2(buffers[step % kept]));
    std::free(blocks[step % kept]);
    if (step >= steps) continue;
    buffers[step % kept] = allocate(2 * MiB);
    blocks[step % kept] = std::malloc(MiB);
    churn(10);
    OK(launch());
  }
}

/// A trace that reaches the end has 6 MiB left on the device.
void work_around(const std::function<void()>& event) {
  use_device();
  work(50);
  event();
  work(500);
  allocate(6 * MiB);
  std::puts("done");
}

void wait_for_test() {
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

/// `reopen` does away with all descriptors and gives one for the file. It is called whenever another thread has one
/// open.
void replaces_descriptors(int (*reopen)()) {
  close(creat("own", 0600));
  static std::atomic<int> busy = 6;
  for (int left = busy; left > 0; --left) start([](void* none) { return churn(4000), --busy, none; });
  while (busy != 0) {
    usleep(20);
    if (fcntl(3, F_GETFD) < 0) continue;
    const int own = reopen();
    usleep(1000);
    struct stat file{};
    EXPECT(fstat(own, &file) == 0 && file.st_size == 0 && close(own) == 0);
  }
}

int open_own() { return open("own", O_RDWR); }

int after_close() {
  for (int descriptor = 3; descriptor < 8; ++descriptor) close(descriptor);
  return open_own();
}

int after_syscall() {
  for (int descriptor = 3; descriptor < 8; ++descriptor) syscall(SYS_close, descriptor);
  return open_own();
}

int after_closefrom() {
  static const auto close_from = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "closefrom"));
  if (close_from == nullptr) return after_close();
  close_from(3);
  return open_own();
}

int after_close_range() { return syscall(close_range_call, 3, ~0U, 0) == 0 ? open_own() : after_close(); }

int by_dup2() {
  static const int own = fcntl(open_own(), F_DUPFD, 100);
  return dup2(own, 3);
}

void clears_its_environment() {
  clearenv();
  const pid_t child = fork();
  if (child == 0) map(3 * MiB), _exit(0);
  expect_success_of(child);
  execl("/bin/sh", "sh", "-c", "echo done $LD_PRELOAD", nullptr);
}

void uses_a_gpu_and_clears_its_environment() {
  use_device();
  clearenv();
  execl("/bin/echo", "echo", "done", nullptr);
}

void starts_children_among_busy_threads() {
  const Body busy = [](void* none) {
    for (; !is_done; usleep(50)) {
      join(start([](void* nothing) { return churn(5), std::free(std::malloc(MiB)), nothing; }));
      std::signal(SIGSEGV, SIG_DFL);
    }
    return none;
  };
  const pthread_t threads[] = {start(busy), start(busy)};
  char name[] = "/bin/true";
  char* const words[] = {name, nullptr};
  for (int round = 0; round < 8; ++round) {
    pid_t child = 0;
    EXPECT(posix_spawn(&child, name, nullptr, nullptr, words, environ) == 0);
    expect_success_of(child);
    child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) dup2(1, 9), syscall(close_range_call, 3, ~0U, 0), execv(name, words), _exit(1);
    expect_success_of(child);
    for (const bool is_raw : {false, true}) {
      child = is_raw ? static_cast<pid_t>(syscall(SYS_fork)) : fork();
      if (child == 0) churn(100), dup2(1, 9), std::signal(SIGSEGV, SIG_DFL), _exit(0);
      expect_success_of(child);
    }
  }
  is_done = true;
  for (const pthread_t thread : threads) join(thread);
}

/// The handler never interrupts the allocator, so it may call it. It puts a new block in the place of each old one.
void allocates_in_a_handler() {
  constexpr int count = 1000;
  static void* blocks[count];
  static std::atomic<int> freed;
  for (void*& block : blocks) block = std::malloc(MiB);
  std::signal(SIGALRM, [](int) {
    if (freed == count) return;
    // NOLINTBEGIN(bugprone-signal-handler)
    std::free(blocks[freed]);
    blocks[freed++] = std::malloc(MiB);  // site NEW
    // NOLINTEND(bugprone-signal-handler)
  });
  const itimerval often{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (freed < count) churn(1);
}

/// No call that it makes is a cancellation point, but NVML has some.
void is_cancelled_later() {
  use_device();
  const Body cancelled = [](void* none) {
    pthread_cancel(pthread_self());
    use_device(1);
    work(50);
    is_done = true;
    pthread_testcancel();
    return none;
  };
  EXPECT(join(start(cancelled)) == PTHREAD_CANCELED && is_done);
  work_around([] {});
}

void is_cancelled_at_once() {
  const Body cancelled = [](void*) -> void* {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);  // NOLINT(bugprone-*)
    for (is_done = true;;) munmap(reinterpret_cast<void*>(page), page);
  };
  for (int round = 0; round < 1000; ++round) {
    is_done = false;
    const pthread_t thread = start(cancelled);
    while (!is_done) usleep(10);
    pthread_cancel(thread);
    EXPECT(join(thread) == PTHREAD_CANCELED);
  }
  join(start([](void*) { return map(5 * MiB); }));
}

/// Each is resumed by a new thread, whose first event is then written on the small stack.
void moves_coroutines_between_threads() {
  constexpr std::size_t bytes = 2 * page;
  static ucontext_t outer, coroutine;
  auto* guard = static_cast<char*>(map(page + bytes));
  EXPECT(mprotect(guard, page, PROT_NONE) == 0);
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = guard + page, .ss_size = bytes};
  const auto body = +[] {
    for (;; swapcontext(&coroutine, &outer)) {
      std::free(std::malloc(MiB));
      churn(200);
    }
  };
  makecontext(&coroutine, body, 0);
  for (int turn = 0; turn < 20; ++turn) join(start([](void* none) { return swapcontext(&outer, &coroutine), none; }));
}

void has_thousands_of_threads() {
  static pthread_t threads[2000];
  static pthread_barrier_t all;
  pthread_barrier_init(&all, nullptr, std::size(threads));
  const Body body = [](void* context) -> void* {
    OK(cuCtxSetCurrent(static_cast<CUcontext>(context)));
    void* block = std::malloc(MiB);
    const CUdeviceptr buffer = allocate(256);
    pthread_barrier_wait(&all);
    OK(cuMemFree_v2(buffer));
    std::free(block);
    return nullptr;
  };
  CUcontext context = use_device();
  for (pthread_t& thread : threads) thread = start(body, context);
  for (const pthread_t thread : threads) join(thread);
}

void opens_libraries_at_one_address() {
  void* earlier = nullptr;
  for (const char* name : {"./first.so", "./second.so", "./third.so"}) {
    void* library = dlopen(name, RTLD_NOW);
    void* keep = dlsym(library, "keep");
    EXPECT(keep != nullptr && (earlier == nullptr || keep == earlier));
    reinterpret_cast<void (*)()>(earlier = keep)();
    dlclose(library);
  }
}

}  // namespace

/// Gives the stand-in for NVML a cancellation point in each of its calls.
extern "C" char* getenv(const char* name) noexcept {
  if (std::strcmp(name, "TEST_NVML") == 0) pthread_testcancel();
  return secure_getenv(name);
}

int main(int count, char** words) {
  return run_named({{"works", [] { work_around([] {}); }},
                    {"waits", [] { work_around(wait_for_test); }},
                    {"chdir", [] { work_around([] { EXPECT(chdir("/") == 0); }); }},
                    {"chroot", [] { work_around([] { EXPECT(chroot(".") == 0); }); }},
                    {"setuid", [] { work_around([] { EXPECT(setuid(nobody) == 0); }); }},
                    {"close", [] { replaces_descriptors(after_close); }},
                    {"closefrom", [] { replaces_descriptors(after_closefrom); }},
                    {"SYS_close", [] { replaces_descriptors(after_syscall); }},
                    {"SYS_close_range", [] { replaces_descriptors(after_close_range); }},
                    {"dup2", [] { replaces_descriptors(by_dup2); }},
                    {"clears_its_environment", clears_its_environment},
                    {"uses_a_gpu_and_clears_its_environment", uses_a_gpu_and_clears_its_environment},
                    {"starts_children_among_busy_threads", starts_children_among_busy_threads},
                    {"allocates_in_a_handler", allocates_in_a_handler},
                    {"is_cancelled_later", is_cancelled_later},
                    {"is_cancelled_at_once", is_cancelled_at_once},
                    {"moves_coroutines_between_threads", moves_coroutines_between_threads},
                    {"has_thousands_of_threads", has_thousands_of_threads},
                    {"opens_libraries_at_one_address", opens_libraries_at_one_address}},
                   count, words);
}
