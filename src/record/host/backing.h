// A buffer on a CPU device lies in host memory that its runtime allocates, at once or at the first use. That memory is
// known by who asks for it and by its size, and is marked so that it does not count a second time.
#pragma once

#include <atomic>
#include <cstdint>

namespace tallymem::record::host::backing {

/// Says, for a scope, that this thread is making a buffer of this size. Its size is then remembered for a while.
class Expected {
 public:
  explicit Expected(std::size_t bytes);
  Expected(const Expected&) = delete;
  Expected& operator=(const Expected&) = delete;
  ~Expected();
};

extern constinit std::atomic<std::uint32_t> sizes_noted;

bool matches(std::size_t bytes, std::uintptr_t caller);

inline bool is_for_buffer(std::size_t bytes, std::uintptr_t caller) {
  return sizes_noted.load(std::memory_order_relaxed) != 0 && matches(bytes, caller);
}

}  // namespace tallymem::record::host::backing
