#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tallymem::symbols {

template <class T>
struct Range {
  std::uint64_t start;
  std::uint64_t end;
  T value;
};

template <class T>
void sort_ranges(std::vector<Range<T>>& ranges) {
  std::ranges::stable_sort(ranges, {}, &Range<T>::start);
}

/// They must be sorted. Only the last that starts at or before the address is tried.
template <class T>
Range<T>* find_range(std::vector<Range<T>>& ranges, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range<T>::start);
  return after != ranges.begin() && address < (after - 1)->end ? &*(after - 1) : nullptr;
}

}  // namespace tallymem::symbols
