#include "record/scan/ending.h"

#include <cstdlib>

#include "record/route/redirect.h"
#include "record/scan/backend.h"
#include "record/scan/driver_heap.h"
#include "record/scan/inventory.h"
#include "trace/proc_text.h"

extern "C" {
[[gnu::visibility("hidden")]] void tallymem_main();
[[gnu::visibility("hidden"), gnu::used]] std::uintptr_t tallymem_real_main;
[[gnu::visibility("hidden"), gnu::used]] alignas(16) char tallymem_ending_stack[65536];

[[gnu::visibility("hidden"), gnu::used]] void tallymem_main_returned(std::uintptr_t stack_pointer) {
  using namespace tallymem::record;
  scan::main_frame.end = stack_pointer;
  scan::on_exit();
  scan::main_frame.end = 0;
}
}

// It goes on on a stack of its own, so that the frames which have just ended stay as they were.
asm(R"(
  .pushsection .text
  .globl tallymem_main, tallymem_after_main
  .hidden tallymem_main, tallymem_after_main
  .type tallymem_main, @function
tallymem_main:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  call *tallymem_real_main(%rip)
tallymem_after_main:
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  lea tallymem_ending_stack+65536-16(%rip), %rsp
  mov %eax, (%rsp)
  mov %rbp, %rdi
  call tallymem_main_returned
  mov (%rsp), %eax
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size tallymem_main, . - tallymem_main
  .popsection
)");

namespace tallymem::record::scan {
namespace {

using Word = std::uintptr_t;

enum Row { exit_program, advise, row_count };
constinit Redirection redirections[row_count]{};
int (*real_start)(Word, Word, Word, Word, Word, Word, Word);

int on_start(Word main, Word count, Word words, Word start, Word end, Word loaders_end, Word stack_end) {
  tallymem_real_main = main;
  return real_start(reinterpret_cast<Word>(&tallymem_main), count, words, start, end, loaders_end, stack_end);
}

void on_exit_called(int status) {
  on_exit();
  reinterpret_cast<void (*)(int)>(redirections[exit_program].real)(status);
}

int on_advice(Word start, std::size_t bytes, int advice) {
  const int result = reinterpret_cast<int (*)(Word, std::size_t, int)>(redirections[advise].real)(start, bytes, advice);
  const bool hides = advice == MADV_DONTFORK || advice == MADV_WIPEONFORK;
  if (result == 0 && (hides || advice == MADV_DOFORK || advice == MADV_KEEPONFORK) && start_image() &&
      !driver_heap::is_in_module(reinterpret_cast<Word>(__builtin_return_address(0))))
    mappings::set_hidden(start, bytes, hides);
  return result;
}

}  // namespace

void watch_c_library(const LoadedModule& c_library) {
  if (const char* filters = std::getenv(trace::filters_variable)) filters_of_run = trace::leading_number(filters);
  redirections[exit_program] = {"exit", reinterpret_cast<Word>(&on_exit_called)};
  redirections[advise] = {"madvise", reinterpret_cast<Word>(&on_advice)};
  static_cast<void>(redirect_exports(c_library, redirections));
  constexpr std::string_view start = "__libc_start_main";
  const auto starter = first_to_define(start);
  if (!starter) return;
  real_start = reinterpret_cast<decltype(real_start)>(starter->function(start));
  redirect_import(LoadedModule(*first_module()), start, reinterpret_cast<Word>(&on_start));
}

}  // namespace tallymem::record::scan
