#pragma once

#include <cstdint>

namespace tallymem::record {

/// How to get from a frame to its caller's on x86-64, reduced from `.eh_frame` to the forms that compilers emit.
/// The caller's stack pointer is called the CFA, and the return address lies just below it.
struct FrameRule {
  enum class Cfa : std::uint8_t {
    end,            // the outermost frame, or a form that is not followed
    from_sp,        // sp + cfa_offset
    from_bp,        // bp + cfa_offset
    stored_at_bp,   // *(bp + cfa_offset), in a function that realigns its stack
    signal_return,  // every register is in the context that the kernel saved at sp
  };
  enum class Bp : std::uint8_t {
    kept,
    stored_at_cfa,  // *(CFA + bp_offset)
    stored_at_bp,   // *(bp + bp_offset)
  };

  std::int32_t cfa_offset;
  std::int16_t bp_offset;
  Cfa cfa;
  Bp bp;
};
static_assert(sizeof(FrameRule) == 8);

struct FrameLayout {
  /// The registers that a call preserves, by their numbers in DWARF.
  static constexpr int preserved[] = {3, 6, 12, 13, 14, 15};

  FrameRule rule;
  /// Where the caller's value of each is, from the CFA; or 0 if the function leaves it alone.
  std::int16_t saved[6];
};

/// As it is at an instruction, from its module's `.eh_frame_hdr`.
FrameLayout find_frame_layout(const std::uint8_t* eh_frame_header, std::uintptr_t instruction);

}  // namespace tallymem::record
