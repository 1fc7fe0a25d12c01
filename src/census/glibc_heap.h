// Reads glibc's lists of free blocks from outside the allocator, to tell what malloc_trim would give back. mallinfo2
// would lock the arenas for as long as it walks them. The lists may change meanwhile, so each link is checked, and a
// list that does not hold together counts as far as it did.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "trace/host_format.h"

namespace tallymem::census {

/// `Process` has `memory(address, words)` and `page_map(page, words)`, each of which fills `words` or returns false.
template <class Process>
class GlibcHeap {
 public:
  /// It follows no more than `links` in all.
  GlibcHeap(const Process& process, std::span<std::uint64_t> room, std::size_t links)
      : process_(process), room_(room), links_(links) {}

  /// The address of the arena that a thread's heap belongs to, 0 if this is no such heap, and nothing if it cannot be
  /// read.
  [[nodiscard]] std::optional<std::uint64_t> arena_of(std::uint64_t start, std::uint64_t size) const {
    std::uint64_t info[4];  // its arena, the heap before it, the size in use and the size that is writable
    if (!process_.memory(start, info)) return std::nullopt;
    const bool holds = info[0] % trace::glibc_heap_bytes < trace::page_bytes &&
                       info[1] % trace::glibc_heap_bytes == 0 && info[2] != 0 && info[2] <= info[3] &&
                       info[3] >= size && info[3] <= trace::glibc_heap_bytes;
    return holds ? info[0] : 0;
  }

  /// For the arena that lies within these bytes. Only the main arena is trimmed at its top.
  std::optional<std::uint64_t> trimmable(std::uint64_t start, std::uint64_t size, bool is_main) {
    const std::uint64_t bins = find_bins(start, size);
    if (bins == 0) return std::nullopt;
    std::uint64_t bytes = 0;
    bytes += walk(bins - 16);  // those that are not yet sorted
    for (std::uint64_t bin = bin_count; bin-- > first_large_bin;) bytes += walk(bins + 16 * bin - 16);
    std::uint64_t top[1];
    std::uint64_t head[2];
    if (is_main && process_.memory(bins - 16, top) && process_.memory(top[0], head)) bytes += resident(top[0], head[1]);
    return bytes;
  }

  /// An empty bin is a pair of pointers to 16 bytes before itself. The last is always empty, and so are
  /// some others. This holds whatever else a version keeps in an arena.
  std::uint64_t find_bins(std::uint64_t start, std::uint64_t size) {
    const std::span words = room_.first(std::min<std::size_t>(room_.size(), size / 8));
    if (!process_.memory(start, words)) return 0;
    const auto is_empty_bin = [&](std::size_t at) {
      return words[at] == start + 8 * at - 16 && words[at + 1] == words[at];
    };
    for (std::size_t at = words.size() - 1; at-- > 2 * (bin_count - 1);) {
      if (!is_empty_bin(at)) continue;
      int empty = 0;
      for (std::size_t back = 1; back < bin_count; ++back) empty += static_cast<int>(is_empty_bin(at - 2 * back));
      if (empty >= 4) return start + 8 * at - 16 * (bin_count - 1);
    }
    return 0;
  }

 private:
  static constexpr std::size_t bin_count = 127;
  static constexpr std::size_t first_large_bin = 97;  // of blocks that may hold a page
  static constexpr std::size_t max_small_in_a_row = 256;
  static constexpr std::uint64_t max_block = std::uint64_t{1} << 40;

  std::uint64_t walk(std::uint64_t bin) {
    std::uint64_t block[4];  // the size before, its own size, and the links each way
    std::uint64_t bytes = 0;
    std::size_t small = 0;
    if (!process_.memory(bin, block)) return 0;
    for (std::uint64_t before = bin, at = block[3]; at != bin && links_ != 0; before = at, at = block[3]) {
      --links_;
      if (!process_.memory(at, block) || block[2] != before) break;
      bytes += resident(at, block[1]);
      small = block[1] < trace::page_bytes ? small + 1 : 0;
      if (small == max_small_in_a_row) break;
    }
    return bytes;
  }

  /// Of the whole pages in a free block, past its links.
  std::uint64_t resident(std::uint64_t block, std::uint64_t size) {
    constexpr std::uint64_t links = 48;
    std::uint64_t pages = 0;
    const std::uint64_t end = size < max_block ? (block + (size & ~7UL)) / trace::page_bytes : 0;
    for (std::uint64_t page = (block + links - 1) / trace::page_bytes + 1; page < end; page += room_.size()) {
      const std::span entries = room_.first(std::min<std::size_t>(room_.size(), end - page));
      if (!process_.page_map(page, entries)) break;
      for (const std::uint64_t entry : entries) pages += entry >> 63;
    }
    return pages * trace::page_bytes;
  }

  const Process& process_;
  std::span<std::uint64_t> room_;
  std::size_t links_;
};

}  // namespace tallymem::census
