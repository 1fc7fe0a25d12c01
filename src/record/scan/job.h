// What all parts of a scan share. They run only in a snapshot, which has one thread and ends when the scan does.
#pragma once

#include "record/core/vector.h"
#include "trace/scan_format.h"

namespace tallymem::record::scan {

/// Writes why the scan could not be made, and ends the snapshot.
[[noreturn]] void give_up(trace::Hindrance hindrance);

/// Bytes that were read, some of them more than once.
inline constinit std::uint64_t work_done = 0, next_check = 0;

/// Gives up if the job is coming near its limit on memory.
void check_headroom();

inline void count_work(std::uint64_t bytes) {
  work_done += bytes;
  if (work_done >= next_check) [[unlikely]] {
    check_headroom();
  }
}

template <class T>
T* zeros(std::size_t count) {
  T* items = map_array<T>(std::max<std::size_t>(count, 1));
  if (items == nullptr) give_up(trace::Hindrance::no_memory);
  return items;
}

template <class T>
struct List : Vector<T> {
  T& add(const T& item) {
    if (!this->push_back(item)) give_up(trace::Hindrance::no_memory);
    return back();
  }
  [[nodiscard]] T& back() const { return this->end()[-1]; }
  T pop() {
    const T last = back();
    this->erase(this->end() - 1, this->end());
    return last;
  }
};

struct Span {
  std::uint64_t start;
  std::uint64_t end;

  [[nodiscard]] bool has(std::uint64_t address) const { return address - start < end - start; }
};

inline std::uint64_t word_at(std::uint64_t address) {
  std::uint64_t word = 0;
  __builtin_memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
  return word;
}

inline void fetch(std::uint64_t address) { __builtin_prefetch(reinterpret_cast<const void*>(address)); }

/// Its header and its first 256 bytes, which lie in up to five lines.
inline void fetch_block(std::uint64_t block) {
  for (std::uint64_t offset = 0; offset <= 256; offset += 64) fetch(block - 8 + offset);
}

/// Of things that are in order and do not overlap: the first that ends after the address.
template <class Items>
auto first_after(const Items& items, std::uint64_t address) {
  return std::ranges::upper_bound(items, address, {}, [](const auto& item) { return item.end; });
}

}  // namespace tallymem::record::scan
