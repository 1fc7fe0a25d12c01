// The threads' stacks as a snapshot has them: which parts are live, and whose frames those are.
#pragma once

#include "record/scan/paths.h"
#include "record/scan/threads.h"

namespace tallymem::record::scan {

struct Root {
  Span span;
  Source source;
};

struct Stacks {
  /// Each thread's from the outside in, since its callees have copies of a function's pointers.
  List<Root> frames;
  /// The program's own thread-local storage.
  List<Root> storage;
  /// What calls that have returned left below the live parts. That of `main` comes first.
  List<Root> ended;
  /// Those, and the stacks of threads that have ended, which the C library keeps for the next.
  List<Span> dead;
  /// The threads that the driver has started for itself.
  List<Span> drivers;

  [[nodiscard]] bool is_drivers(std::uint64_t address) const {
    return std::ranges::any_of(drivers, [address](const Span& stack) { return stack.has(address); });
  }
};

Stacks read_stacks(const MemoryMap& memory, std::span<const Thread> threads);

}  // namespace tallymem::record::scan
