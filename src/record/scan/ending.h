// The end of `main`. What only its variables led to was not lost while the program ran.
#pragma once

#include <cstdint>

extern "C" [[gnu::visibility("hidden")]] const char tallymem_after_main[];

namespace tallymem::record::scan {

/// A filter beyond these may kill the process for a fork.
inline constinit std::uint64_t filters_of_run = 0;

/// What is known of the frame of `main`, from the last walk of a stack that came to it.
struct MainFrame {
  std::uintptr_t return_address;
  std::uintptr_t start;
  /// Its canonical frame address, once it has returned.
  std::uintptr_t end;
};
inline constinit MainFrame main_frame{};

/// The recorder stands between `main` and its caller, and leaves itself out of stacks.
inline bool is_after_main(std::uintptr_t return_address) {
  return return_address == reinterpret_cast<std::uintptr_t>(tallymem_after_main);
}

}  // namespace tallymem::record::scan
