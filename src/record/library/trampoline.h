// One hook for functions of any signature, so that a library needs rows and no headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "record/core/enclosure.h"

namespace tallymem::record::library {

/// The most words of arguments on the stack that are passed on. No library's function comes near.
inline constexpr long max_stack_words = 48;

/// Lies in the trampoline's frame, just below the registers of its caller.
struct alignas(16) Passage {
  // The trampoline knows where these are.
  std::uint64_t registers[6];
  std::uint64_t result;  // rax; on the way in, how many vector registers are in use
  std::uint64_t number;  // of the thunk
  unsigned char vectors[8][16];
  std::uintptr_t real;

  LibraryCall outer;
  trace::ObjectKey object;
  bool is_entered;
  bool is_new;
  std::uint32_t first_unsettled;

  [[nodiscard]] const HookFrame* frame() const { return reinterpret_cast<const HookFrame*>(this + 1); }
  [[nodiscard]] const std::uint64_t* stack_words() const { return reinterpret_cast<const std::uint64_t*>(frame() + 1); }

  /// Counting only integers and pointers.
  [[nodiscard]] std::uint64_t argument(std::size_t index) const {
    return index < std::size(registers) ? registers[index] : stack_words()[index - std::size(registers)];
  }
};

std::uintptr_t thunk(std::size_t number);

extern "C" {
/// Sets `real`. Returns how many words of the stack to pass on, or -1 to jump to the function and hear no more of it.
long tallymem_before_library_call(Passage& passage);
void tallymem_after_library_call(Passage& passage);
}

}  // namespace tallymem::record::library
