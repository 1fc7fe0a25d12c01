#pragma once

#include <cstdint>
#include <string_view>

namespace holders_fixture {

/// Where a pointer lies in a library that has DWARF, and the steps from it.
struct Pointer {
  const void* address;
  int step_count;
  std::int32_t steps[3];
};

/// By a label, which is mostly the expression for it. A thread's variable is the calling thread's.
Pointer pointer_at(std::string_view label);

}  // namespace holders_fixture
