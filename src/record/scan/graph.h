// The allocations that a pointer can lead to, and the pointers in a stretch of memory.
#pragma once

#include <emmintrin.h>

#include <array>

#include "record/scan/heap.h"
#include "record/scan/regions.h"

namespace tallymem::record::scan {

/// An allocation outside glibc's heaps, whose bounds the recorder has kept.
struct Extent : Span {
  /// The part whose pointers count only once it is reached. Mappings have none: all that is in them is a root.
  std::uint64_t content_end;
  trace::Layer layer;
  bool is_pending;
  bool is_marked;
  bool may_be_on_device;
  bool is_overwritten;
};

struct Node {
  std::uint64_t start;
  /// Null for a block in one of glibc's heaps, which has a place.
  Extent* extent;
  Heap::Place place;
};

/// A word that may be an address.
struct Pointer {
  std::uint64_t address;
  std::uint64_t where;
  /// It was tagged or out of line, and data looks like that too often. So it counts only for a block's very start.
  bool is_doubtful;
  /// It lies at the edge between two blocks, and is taken to lead to both.
  bool is_at_edge;
};

class Graph {
 public:
  explicit Graph(const MemoryMap& memory);

  [[nodiscard]] const MemoryMap& memory() const { return memory_; }
  [[nodiscard]] const Heap& heap() const { return heap_; }
  [[nodiscard]] std::span<Extent> on_host() const { return on_host_; }

  /// Calls `visit(pointer)` for the words of the span that may lead anywhere. All its pages must be readable.
  template <class Visit>
  void read(Span span, Visit visit) const {
    count_work(span.end - span.start);
    has_numbers_ ? read_words<true>(span, visit) : read_words<false>(span, visit);
  }

  /// The same, for the addresses that lie on no multiple of 8, as in a packed structure.
  template <class Visit>
  void read_unaligned(Span span, Visit visit) const;

  /// Calls `visit(node)` for each pending node that a pointer leads to.
  ///
  /// An address in a block's last 16 bytes is mostly a link that the allocator left, or the end of an array. But it may
  /// be a field's, or that of an array which counts from 1. It is followed only if it `is_at_edge`, and otherwise the
  /// result tells whether it would have led anywhere.
  template <class Visit>
  bool follow(const Pointer& pointer, bool is_drivers, Visit visit) {
    if (const Heap::Stretch* stretch = heap_.stretch_of(pointer.address)) return follow_in(*stretch, pointer, visit);
    if (is_dull(pointer.address)) return false;
    for (Extent* extent : extents_at(pointer, is_drivers)) {
      if (extent != nullptr) visit(Node{extent->start, extent});
    }
    return false;
  }

  /// For an address outside the heaps: whether it is known to lead to nothing.
  [[nodiscard]] bool is_dull(std::uint64_t address) const {
    return dull_[(address >> dull_bits) % std::size(dull_)] == address >> dull_bits;
  }

  template <class Visit>
  void for_each_pending(Visit visit) {
    heap_.for_each([](const Heap::Group& group, std::uint64_t /*marks*/) { return group.pending; },
                   [&](std::uint64_t block, Heap::Place place) { visit(Node{block, nullptr, place}); });
    for (List<Extent>* extents : {&on_host_, &on_devices_}) {
      for (Extent& extent : *extents) {
        if (extent.is_pending) visit(Node{extent.start, &extent});
      }
    }
  }

  [[nodiscard]] bool is_pending(const Node& node) const {
    return node.extent != nullptr ? node.extent->is_pending : heap_.is_pending(node.place);
  }
  void take(const Node& node) const {
    node.extent != nullptr ? void(node.extent->is_pending = false)
                           : void(heap_.group(node.place).pending ^= node.place.bit);
  }

  // For pending nodes.
  [[nodiscard]] bool is_marked(const Node& node) const {
    return node.extent != nullptr ? node.extent->is_marked : (heap_.marks(node.place) & node.place.bit) != 0;
  }
  void flip_mark(const Node& node) const {
    node.extent != nullptr ? void(node.extent->is_marked ^= true) : void(heap_.marks(node.place) ^= node.place.bit);
  }

  static Span content_of(const Node& node) {
    return {node.start, node.extent != nullptr ? node.extent->content_end : node.start + Heap::size_of(node.start) - 8};
  }
  static std::uint64_t size_of(const Node& node) {
    return node.extent != nullptr ? node.extent->end - node.start : Heap::size_of(node.start);
  }

  /// Calls `visit(span)` for the parts of a node's content that are worth reading.
  template <class Visit>
  void for_each_part(Span content, Visit visit) const {
    content.end - content.start <= large_bytes ? visit(content) : memory_.for_each_written(content, visit);
  }

  /// A larger block may have pages that were never touched.
  static constexpr std::uint64_t large_bytes = 16 << 10;

 private:
  static constexpr std::uint64_t address_bits = trace::address_space_bytes - 1;
  static constexpr int dull_bits = 16;

  /// The processor's own fetching stops at the end of each page. A small block has been fetched whole.
  static std::uint64_t distance_to_fetch(Span span) {
    const std::uint64_t bytes = span.end - span.start;
    return bytes >= 2048 ? 2048 : bytes > 256 ? 512 : 0;
  }

  /// A vector keeps its block's start just before its end.
  static bool is_end_of(std::uint64_t block, const Pointer& pointer) {
    return block != 0 && pointer.where % trace::page_bytes >= 16 &&
           (word_at(pointer.where - 8) == block || word_at(pointer.where - 16) == block);
  }

  template <class Visit>
  bool follow_in(const Heap::Stretch& stretch, const Pointer& pointer, Visit& visit) {
    const auto offer = [&](std::uint64_t block) {
      const Heap::Place place = Heap::place_of(stretch, block);
      if (heap_.is_pending(place)) visit(Node{block, nullptr, place});
    };
    const std::uint64_t next = (pointer.address | 15) + 1;
    const Heap::Place of_next = Heap::place_of(stretch, next);
    const std::uint64_t block = pointer.is_doubtful ? next - 16 : heap_.block_at(stretch, pointer.address);
    if (!pointer.is_doubtful && (heap_.group(of_next).starts & of_next.bit) != 0) [[unlikely]] {
      const bool is_just_before = (pointer.address & 8) != 0 && heap_.is_pending(of_next);
      if (!pointer.is_at_edge && is_end_of(block, pointer)) return false;
      if (!pointer.is_at_edge)
        return is_just_before || (block != 0 && heap_.is_pending(Heap::place_of(stretch, block)));
      if (is_just_before) offer(next);
    }
    if (block != 0) offer(block);
    return false;
  }

  void add_blocks();
  [[nodiscard]] std::array<Extent*, 3> extents_at(const Pointer& pointer, bool is_drivers);

  template <bool HasNumbers, class Visit>
  [[gnu::always_inline]] void read_word(std::uint64_t where, Visit& visit) const {
    const std::uint64_t word = word_at(where), address = word & address_bits;
    if (regions_.has(address)) visit(Pointer{address, where, word != address});
    if constexpr (HasNumbers) {
      // Python's int has digits of 30 bits.
      const std::uint64_t number = ((word & 0x3fff'ffff) | word >> 32 << 30) & address_bits;
      if ((word & 0xfffe'0000'c000'0000) == 0 && number != word && regions_.has(number)) visit(Pointer{number, where});
    }
  }

  template <bool HasNumbers, class Visit>
  void read_words(Span span, Visit& visit) const {
    const std::uint64_t ahead = distance_to_fetch(span), start = (span.start + 7) & ~7UL, end = span.end & ~7UL;
    if (start >= end) return;
    // A line lies within a page, so all of it can be read.
    unsigned wanted = 0x5555U << start % Regions::line_bytes / 4;
    for (std::uint64_t line = start - start % Regions::line_bytes; line < end; line += Regions::line_bytes) {
      if (ahead != 0) fetch(line + ahead);
      if (end - line < Regions::line_bytes) wanted &= (1U << (end - line) / 4) - 1;
      for (unsigned left = regions_.sift<HasNumbers>(line) & wanted; left != 0; left &= left - 1)
        read_word<HasNumbers>(line + 4UL * std::countr_zero(left), visit);
      wanted = 0x5555;
    }
  }

  const MemoryMap& memory_;
  Heap heap_{memory_};
  List<Extent> on_host_, on_devices_;
  bool has_numbers_;
  Regions regions_;
  /// Stretches of 64 KiB that were found to have nothing pending. An interpreter's objects point to each other there.
  std::uint32_t dull_[1 << 14] = {};
};

/// The top two bytes of an address are zero, as are the low bits of a block's, and those can be sought 16 at a time.
template <class Visit>
void Graph::read_unaligned(Span span, Visit visit) const {
  const auto offer = [&](std::uint64_t where) {
    const std::uint64_t word = word_at(where);
    if (where % 8 != 0 && word % 16 == 0 && word <= address_bits && regions_.has(word))
      visit(Pointer{word, where, true});
  };
  const auto bytes_at = [](std::uint64_t at) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at)); };
  const auto are_zero = [](__m128i bytes) { return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())); };
  const bool has_low_nodes = regions_.lowest() >> 40 == 0;
  std::uint64_t at = span.start;
  for (; at + 24 <= span.end; at += 16) {
    fetch(at + trace::page_bytes);
    const __m128i telling = has_low_nodes ? bytes_at(at + 2) | bytes_at(at + 3) | bytes_at(at + 5) : bytes_at(at + 5);
    for (unsigned left = are_zero((bytes_at(at) & _mm_set1_epi8(15)) | bytes_at(at + 6) | bytes_at(at + 7)) &
                         ~are_zero(telling) & ~(0x0101U << (0 - at) % 8);
         left != 0; left &= left - 1)
      offer(at + std::countr_zero(left));
  }
  for (; at + 8 <= span.end; ++at) offer(at);
  count_work(span.end - span.start);
}

}  // namespace tallymem::record::scan
