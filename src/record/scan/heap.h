// Every block of glibc's heaps, recorded or not, found by walking from each one's header to the next.
#pragma once

#include <bit>

#include "record/scan/memory_map.h"
#include "trace/host_format.h"

namespace tallymem::record::scan {

class Heap {
 public:
  /// As much of one heap as holds together. A thread may have been stopped in the middle of changing it.
  struct Stretch : Span {
    /// The first address that it has bits for, and where those are.
    std::uint64_t base;
    std::size_t first_group;
  };

  /// The bits of a KiB, one for each address at which a block can start.
  struct Group {
    std::uint64_t starts;
    /// The block is in use, and nothing has been found to lead to it.
    std::uint64_t pending;
  };

  /// Where one block's bits are.
  struct Place {
    std::size_t group;
    std::uint64_t bit;
  };

  explicit Heap(const MemoryMap& memory) : memory_(memory) {}

  /// A program whose own allocator is not known may use glibc's beside it.
  static bool is_glibcs();

  void walk();

  [[nodiscard]] std::span<const Stretch> stretches() const { return stretches_; }

  /// The allocator's own record of the main heap, which is in the C library's static data.
  [[nodiscard]] Span main_arena() const { return main_arena_; }

  [[nodiscard]] const Stretch* stretch_of(std::uint64_t address) const {
    const Stretch& stretch = stretches_.begin()[stretch_at_[address / trace::glibc_heap_bytes]];
    return stretch.has(address) ? &stretch : nullptr;
  }

  static Place place_of(const Stretch& stretch, std::uint64_t address) {
    return {stretch.first_group + (address - stretch.base) / group_bytes, std::uint64_t{1} << address / 16 % 64};
  }

  /// The last block that starts at or before the address, or 0.
  [[nodiscard]] std::uint64_t block_at(const Stretch& stretch, std::uint64_t address) const {
    auto [group, bit] = place_of(stretch, address);
    std::uint64_t starts = groups_[group].starts & (bit | (bit - 1));
    for (address -= address % group_bytes; starts == 0; address -= group_bytes) {
      if (group % groups_in_cover == 0) return covers_[group / groups_in_cover];
      starts = groups_[--group].starts;
    }
    return address + 16 * (std::bit_width(starts) - 1UL);
  }

  [[nodiscard]] Group& group(Place place) const { return groups_[place.group]; }
  [[nodiscard]] bool is_pending(Place place) const { return (groups_[place.group].pending & place.bit) != 0; }

  /// Set for a free block. For a pending one it is the caller's to use.
  [[nodiscard]] std::uint64_t& marks(Place place) const { return marks_[place.group]; }

  /// With its header.
  static std::uint64_t size_of(std::uint64_t block) { return word_at(block - 8) & ~std::uint64_t{7}; }

  /// Calls `visit(block, place)` for those of each group that `choose(group, marks)` gives, which it asks afresh for
  /// each.
  template <class Choose, class Visit>
  void for_each(Choose choose, Visit visit) const {
    for (const Stretch& stretch : stretches_) {
      std::size_t group = stretch.first_group;
      for (std::uint64_t at = stretch.base; at < stretch.end; at += group_bytes, ++group) {
        for (std::uint64_t left = groups_[group].starts;
             left != 0 && (left &= choose(groups_[group], marks_[group])) != 0; left &= left - 1)
          visit(at + 16UL * std::countr_zero(left), Place{group, left & -left});
      }
    }
  }

  [[nodiscard]] std::uint64_t count_pending() const;

 private:
  static constexpr std::uint64_t group_bytes = 1024, groups_in_cover = 8, cover_bytes = group_bytes * groups_in_cover;

  struct Found {
    Span whole;
    std::uint64_t first_header;
  };

  void find_heaps(List<Found>& heaps);
  void walk(Stretch& stretch, std::uint64_t header);
  void free_list(std::uint64_t block, std::uint64_t size, std::uint64_t link_to_block);
  void free_cache(std::uint64_t cache);
  [[nodiscard]] bool is_pending(std::uint64_t block, std::uint64_t size) const;

  const MemoryMap& memory_;
  /// The first is empty.
  List<Stretch> stretches_;
  std::uint16_t* stretch_at_ = nullptr;
  Group* groups_ = nullptr;
  std::uint64_t* marks_ = nullptr;
  /// For each few KiB, the block that they begin within.
  std::uint64_t* covers_ = nullptr;
  Span main_arena_{};
  /// Where each arena's bins are, and the blocks that have the size of a thread's cache.
  List<std::uint64_t> bins_, possible_caches_;
};

}  // namespace tallymem::record::scan
