#pragma once

#include <sys/mman.h>

#include <memory>
#include <vector>

namespace tallymem::ledger {

/// An empty table with room for so many. Replay reads its large tables at random, and with small pages it then waits
/// for the processor to find them.
template <class T>
std::vector<T> table_in_huge_pages(std::size_t capacity) {
  constexpr std::size_t huge_page = 2 << 20;
  std::vector<T> table;
  table.reserve(capacity);
  void* start = table.data();
  std::size_t bytes = capacity * sizeof(T);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return table;
}

}  // namespace tallymem::ledger
