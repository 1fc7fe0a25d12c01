// The libraries that are hooked, and their functions.
#pragma once

#include <atomic>

#include "libraries/row.h"
#include "record/route/redirect.h"
#include "trace/format.h"

namespace tallymem::record::library {

/// Programs make millions of some objects. While the number that are live stays below its highest, one in many is
/// followed, which is enough to see it rise again.
struct Throttle {
  static constexpr std::uint32_t all_after_rise = 1 << 14;
  static constexpr std::uint32_t one_in = 61;
  std::atomic<std::int32_t> live;
  std::atomic<std::int32_t> highest;
  std::atomic<std::uint32_t> since_rise;

  bool admits() {
    const std::uint32_t count = since_rise.load(std::memory_order_relaxed);
    since_rise.store(count + 1, std::memory_order_relaxed);
    return count < all_after_rise || count % one_in == 0;
  }
  void add() {
    if (++live <= highest) return;
    highest = live.load();
    since_rise = 0;
  }
};

/// One copy of a library. A process may have two versions, each with handles of its own.
struct Hooked {
  const libraries::LibraryRow* row;
  // A library that was closed and opened again may be at the same address, but has its own symbols back.
  std::uintptr_t dynamic;
  const Elf64_Sym* symbols;
  std::uintptr_t start;
  std::uintptr_t end;
  std::uintptr_t version_function;
  std::size_t first_function;
  std::size_t function_room;
  std::atomic<bool> version_written;
  Throttle throttle;
};

struct HookedFunction {
  Hooked* library;
  const libraries::CallRow* row;
  std::atomic<trace::NameId> name;
};

inline constexpr std::size_t max_functions = 8192;
inline constexpr std::size_t max_libraries = 32;

// Both by the number of the function's thunk.
extern constinit Redirection redirections[max_functions];
extern constinit HookedFunction functions[max_functions];

extern constinit Hooked hooked[max_libraries];

}  // namespace tallymem::record::library
