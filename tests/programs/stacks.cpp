// Allocations from stacks that are hard to walk. Built optimised and without frame pointers. Lines that end in "site"
// and a name must be found in the stack.
#include <alloca.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <span>
#include <vector>

#include "program.h"

namespace {

CUdeviceptr address;
volatile int sink;

[[gnu::always_inline]] inline void innermost() {
  OK(cuMemAlloc_v2(&address, 4 * MiB));  // site INNERMOST
}

[[gnu::always_inline]] inline void middle() {
  innermost();  // site MIDDLE
}

[[gnu::noinline]] void outer() {
  middle();  // site OUTER
}

/// Its frame is found through the frame pointer, and changes size.
[[gnu::noinline]] void with_alloca(int bytes) {
  static_cast<volatile char*>(alloca(bytes))[0] = 1;
  outer();  // site ALLOCA
  sink = 1;
}

/// Its frame is found through a DWARF expression.
[[gnu::noinline]] void realigned(int bytes) {
  alignas(128) volatile unsigned char aligned[128];
  aligned[0] = 1;
  static_cast<volatile char*>(alloca(bytes))[0] = 1;
  with_alloca(bytes);  // site REALIGNED
  sink = aligned[0];
}

void on_signal(int) {
  realigned(100);  // site HANDLER
  sink = 1;
}

void hard_frames() {
  static char other_stack[64 << 10];
  const stack_t stack{other_stack, 0, sizeof other_stack};
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&stack, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);  // site RAISE
  sink = 1;
}

/// Through the C library, which has no frame pointers.
void through_library() {
  int items[2] = {};
  const auto compare = [](const void*, const void*) { return outer(), 0; };
  std::qsort(items, 2, sizeof items[0], compare);  // site SORT
  sink = 1;
}

[[gnu::noinline]] void recurse(int depth) {
  depth == 0 ? outer() : recurse(depth - 1);
  sink = 1;
}

/// The two stacks differ only in one return address, far out.
void same_depth() {
  for (int round = 0; round < 3; ++round) {
    recurse(30);  // site FIRST
    recurse(30);  // site SECOND
  }
}

void run_on(std::span<char> stack, void (*function)()) {
  ucontext_t caller;
  ucontext_t routine;
  getcontext(&routine);
  routine.uc_stack = {stack.data(), 0, stack.size()};
  routine.uc_link = &caller;
  makecontext(&routine, function, 0);
  swapcontext(&caller, &routine);
}

void coroutine() {
  std::vector<char> stack(64 << 10);
  run_on(stack, outer);
}

}  // namespace

// Its unwind table puts the caller's frame at an address that cannot be read.
extern "C" void call_with_wrong_table(void (*function)());
asm(R"(
.text
.type call_with_wrong_table, @function
call_with_wrong_table:
  .cfi_startproc
  sub $8, %rsp
  .cfi_def_cfa_offset 4000000
  call *%rdi
  add $8, %rsp
  ret
  .cfi_endproc
.size call_with_wrong_table, . - call_with_wrong_table
)");

// Its table puts the caller's frame two pages up.
extern "C" void call_with_straying_table(void (*function)());
asm(R"(
.text
.type call_with_straying_table, @function
call_with_straying_table:
  .cfi_startproc
  sub $8, %rsp
  .cfi_def_cfa_offset 8192
  call *%rdi
  add $8, %rsp
  ret
  .cfi_endproc
.size call_with_straying_table, . - call_with_straying_table
)");

/// The first walk strays into the memory above a fiber's stack, which is gone by the second.
static void neighbour_unmapped() {
  constexpr std::size_t size = 64 << 10;
  char* stack = static_cast<char*>(mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (int round = 0; round < 2; ++round) {
    run_on({stack, size}, [] { call_with_straying_table(outer); });
    EXPECT(mprotect(stack + size, size, PROT_NONE) == 0);
  }
}

int main(int count, char** words) {
  use_device();
  return run_named({{"inlined", outer},
                    {"hard_frames", hard_frames},
                    {"through_library", through_library},
                    {"same_depth", same_depth},
                    {"very_deep", [] { recurse(1000); }},
                    {"coroutine", coroutine},
                    {"neighbour_unmapped", neighbour_unmapped},
                    {"wrong_table", [] { call_with_wrong_table(outer); }},
                    {"libraries",
                     [=] {
                       for (int index = 2; index < count; ++index) {
                         void* library = dlopen(words[index], RTLD_NOW);
                         reinterpret_cast<int (*)()>(dlsym(library, "allocate_by_linker"))();
                         dlclose(library);
                       }
                     }}},
                   count, words);
}
