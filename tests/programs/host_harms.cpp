// Ways in which hooks of the allocator could harm a program. Each ends with status 0 if they do not.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <csignal>
#include <new>
#include <thread>

#include "program.h"

namespace {

void churn(int rounds = 2000) {
  for (int round = 0; round < rounds; ++round) std::free(std::realloc(std::malloc(1 + round * 97 % 9000), 200'000));
}

void keeps_errno_and_flags() {
  churn();
  std::feclearexcept(FE_ALL_EXCEPT);
  errno = EDOM;
  churn();
  EXPECT(munmap(mmap(nullptr, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 4096) == 0);
  EXPECT(errno == EDOM && std::fetestexcept(FE_ALL_EXCEPT) == 0);
}

void fails_as_alone() {
  static volatile std::size_t vast = std::size_t{1} << 60;
  auto* block = static_cast<char*>(std::calloc(1, 300'000));
  EXPECT(std::malloc(vast) == nullptr && errno == ENOMEM);
  EXPECT(std::calloc(vast, vast) == nullptr && errno == ENOMEM);
  void* aligned = block;
  EXPECT(posix_memalign(&aligned, 3, 8) == EINVAL && aligned == block);
  EXPECT(posix_memalign(&aligned, 64, vast) == ENOMEM);
  EXPECT(std::realloc(aligned, vast) == nullptr);  // NOLINT(bugprone-suspicious-realloc-usage)
  bool has_thrown = false;
  try {
    operator delete(operator new(vast));
  } catch (const std::bad_alloc&) {
    has_thrown = true;
  }
  EXPECT(has_thrown);
  churn();
}

void forks_among_busy_threads() {
  std::atomic<bool> done = false;
  const auto work = [&] {
    while (!done) churn(50), usleep(100);
  };
  const std::jthread first(work), second(work);
  for (int child = 0; child < 30; ++child) {
    if (fork() == 0) churn(50), _exit(0);
    int status = -1;
    EXPECT(wait(&status) > 0 && status == 0);
  }
  done = true;
}

/// mmap, unlike malloc, may be called from a handler.
void maps_in_a_handler() {
  static std::atomic<int> handled;
  std::signal(SIGALRM, [](int) {
    munmap(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
           4096);  // NOLINT(bugprone-signal-handler)
    ++handled;
  });
  const itimerval often{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (handled < 500) churn(100);
}

void on_the_least_stack() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  EXPECT(pthread_attr_setstacksize(&attributes, 16384) == 0);
  pthread_t thread;
  EXPECT(pthread_create(&thread, &attributes, [](void* none) { return churn(), none; }, nullptr) == 0);
  pthread_join(thread, nullptr);
}

/// As a crash handler may, on what the signal has left of a small alternate stack.
void exits_with_little_stack_left(bool is_in_new_thread) {
  constexpr std::size_t page = 4096;
  // A new thread has recorded nothing, so the trace must be extended for it.
  const std::size_t left = is_in_new_thread ? 3072 : 2000;
  churn(10);
  auto* guard = static_cast<char*>(mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT(mprotect(guard + page, page, PROT_READ | PROT_WRITE) == 0);
  const auto leave = [=] {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = guard + page, .ss_size = left};
    makecontext(&context, reinterpret_cast<void (*)()>(_exit), 1, 0);
    EXPECT(setcontext(&context) == 0);
  };
  is_in_new_thread ? std::thread(leave).join() : leave();
}

[[gnu::noinline]] void churn_small() {
  for (int round = 0; round < 100; ++round) std::free(std::malloc(64));
}

[[gnu::noinline]] void below_a_large_frame() {
  volatile char frame[32 << 10];
  frame[0] = 0;
  churn_small();
  frame[1] = frame[0];
}

/// A fiber allocates at each depth at which an earlier one did, whose stack reached higher.
void on_stacks_that_shrink() {
  constexpr std::size_t bytes = 128 << 10, less = 32 << 10;
  auto* stack = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto run = [stack](void (*body)(), std::size_t size) {
    static ucontext_t outer, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &outer;
    makecontext(&fiber, body, 0);
    swapcontext(&outer, &fiber);
  };
  run(below_a_large_frame, bytes);
  EXPECT(mprotect(stack + bytes - less, less, PROT_NONE) == 0);
  for (std::size_t lower = 0; lower < 256; lower += 16) run(churn_small, bytes - less - lower);
}

template <int Depth>
[[gnu::noinline]] void map_from(unsigned path) {
  if constexpr (Depth == 0) {
    munmap(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  } else if (path % 2 != 0) {  // NOLINT(bugprone-branch-clone)
    map_from<Depth - 1>(path / 2);
    asm volatile("#odd");
  } else {
    map_from<Depth - 1>(path / 2);
    asm volatile("#even");
  }
}

/// As a collector does. Each call comes from a new stack.
void maps_while_a_thread_is_stopped() {
  static std::atomic<bool> is_stopped, may_go, is_done;
  std::signal(SIGUSR1, [](int) {
    for (is_stopped = true; !may_go;) sched_yield();  // NOLINT(bugprone-signal-handler)
    is_stopped = false;
  });
  std::jthread worker([] {
    for (unsigned path = 1000; !is_done; ++path) map_from<20>(path);
  });
  for (unsigned path = 0; path < 100; ++path) {
    usleep(100);
    may_go = false;
    pthread_kill(worker.native_handle(), SIGUSR1);
    while (!is_stopped) sched_yield();
    map_from<20>(path);
    for (may_go = true; is_stopped;) sched_yield();
  }
  is_done = true;
}

void fills_a_hole_that_it_made() {
  constexpr std::size_t page = 4096, pages = 8192;
  auto* start = static_cast<char*>(mmap(nullptr, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  munmap(start, pages * page);
  for (char* at = start; at < start + pages * page; at += page)
    EXPECT(mmap(at, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == at);
}

void first_maps_in_a_child_of_vfork() {
  std::jthread([] {
    if (vfork() == 0) map_from<0>(0), _exit(0);  // NOLINT(bugprone-unsafe-functions)
    const std::jthread other(churn, 20'000);
    churn(20'000);
  }).join();
}

void in_a_sandbox() {
  churn();
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fstatfs, 1, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(rules), rules};
  EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  EXPECT(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
  churn(20'000);
  EXPECT(mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("page", 0), 0) != MAP_FAILED);
  if (fork() == 0) churn(), _exit(0);
  int status = -1;
  EXPECT(wait(&status) > 0 && status == 0);
}

}  // namespace

int main(int count, char** words) {
  return run_named({{"keeps_errno_and_flags", keeps_errno_and_flags},
                    {"fails_as_alone", fails_as_alone},
                    {"forks_among_busy_threads", forks_among_busy_threads},
                    {"maps_in_a_handler", maps_in_a_handler},
                    {"on_the_least_stack", on_the_least_stack},
                    {"exits_with_little_stack_left", [] { exits_with_little_stack_left(false); }},
                    {"a_new_thread_exits_with_little_stack_left", [] { exits_with_little_stack_left(true); }},
                    {"on_stacks_that_shrink", on_stacks_that_shrink},
                    {"maps_while_a_thread_is_stopped", maps_while_a_thread_is_stopped},
                    {"fills_a_hole_that_it_made", fills_a_hole_that_it_made},
                    {"first_maps_in_a_child_of_vfork", first_maps_in_a_child_of_vfork},
                    {"in_a_sandbox", in_a_sandbox}},
                   count, words);
}
