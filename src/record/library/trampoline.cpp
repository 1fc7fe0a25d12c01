#include "record/library/trampoline.h"

#include "record/library/hooked.h"

namespace tallymem::record::library {

static_assert(sizeof(Passage) == 256 && offsetof(Passage, result) == 48 && offsetof(Passage, number) == 56 &&
              offsetof(Passage, vectors) == 64 && offsetof(Passage, real) == 192);
static_assert(max_functions == 8192 && max_stack_words == 48);

extern "C" const char tallymem_library_thunks[];

std::uintptr_t thunk(std::size_t number) {
  return reinterpret_cast<std::uintptr_t>(tallymem_library_thunks) + 16 * number;
}

// The passage is at -256(%rbp). Results come back in rax, rdx, xmm0 and xmm1.
asm(R"(
  .pushsection .text
  .macro tallymem_load_arguments
    mov -256(%rbp), %rdi
    mov -248(%rbp), %rsi
    mov -240(%rbp), %rdx
    mov -232(%rbp), %rcx
    mov -224(%rbp), %r8
    mov -216(%rbp), %r9
    mov -208(%rbp), %rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movups -192 + 16 * \n(%rbp), %xmm\n
    .endr
    mov -64(%rbp), %r11
  .endm

  .balign 16
  .globl tallymem_library_thunks
  .hidden tallymem_library_thunks
  .type tallymem_library_thunks, @function
tallymem_library_thunks:
  .cfi_startproc
  .set .Lnumber, 0
  .rept 8192
    endbr64
    mov $.Lnumber, %r11d
    jmp .Ltrampoline
    .balign 16
    .set .Lnumber, .Lnumber + 1
  .endr
.Ltrampoline:
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $256, %rsp
  mov %rdi, -256(%rbp)
  mov %rsi, -248(%rbp)
  mov %rdx, -240(%rbp)
  mov %rcx, -232(%rbp)
  mov %r8, -224(%rbp)
  mov %r9, -216(%rbp)
  mov %rax, -208(%rbp)
  mov %r11, -200(%rbp)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, -192 + 16 * \n(%rbp)
  .endr
  mov %rsp, %rdi
  call tallymem_before_library_call
  test %rax, %rax
  js .Ljump

  sub $48 * 8, %rsp
  mov %rax, %rcx
  lea 16(%rbp), %rsi
  mov %rsp, %rdi
  rep movsq
  tallymem_load_arguments
  call *%r11
  mov %rax, -208(%rbp)
  mov %rdx, (%rsp)
  movups %xmm0, 16(%rsp)
  movups %xmm1, 32(%rsp)
  lea -256(%rbp), %rdi
  call tallymem_after_library_call
  mov -208(%rbp), %rax
  mov (%rsp), %rdx
  movups 16(%rsp), %xmm0
  movups 32(%rsp), %xmm1
  .cfi_remember_state
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret

.Ljump:
  .cfi_restore_state
  tallymem_load_arguments
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  jmp *%r11
  .cfi_endproc
  .size tallymem_library_thunks, . - tallymem_library_thunks
  .popsection
)");

}  // namespace tallymem::record::library
