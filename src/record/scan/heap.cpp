#include "record/scan/heap.h"

#include "census/glibc_heap.h"
#include "record/core/image.h"
#include "record/scan/bare_file.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

constexpr std::uint64_t least_size = 32, before_is_in_use = 1, is_mapped = 2, largest_in_stream = 4096;

/// Of an arena, from its bins: the lists of small free blocks, and its end.
constexpr std::uint64_t fast_lists = 10, to_fast_lists = 8 * fast_lists + 16, to_end = 2088;

/// A thread's cache is counts, and then the first block of each size. Releases differ in the size of the counts.
constexpr std::uint64_t cached_sizes = 64;
constexpr std::uint64_t counts_in_cache(std::uint64_t size) {
  return size == 0x250 ? 64 : size == 0x290 ? 128 : size == 0x300 ? 152 : 0;
}

struct OwnMemory {
  const MemoryMap& map;

  [[nodiscard]] bool memory(std::uint64_t address, std::span<std::uint64_t> words) const {
    if (!map.is_readable(address, words.size_bytes())) return false;
    std::memcpy(words.data(), reinterpret_cast<const void*>(address), words.size_bytes());
    return true;
  }
};

std::uint64_t start_of_break() {
  constexpr int field = 47;  // as in proc(5)
  char room[1024];
  std::string_view text = BareFile("/proc/self/stat").read(room);
  text.remove_prefix(std::min(text.rfind(')'), text.size()));
  for (int at = 2; at < field; ++at) text.remove_prefix(text.find(' ') + 1);
  return trace::leading_number(text);
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

bool Heap::is_glibcs() { return image.header->host.heap <= trace::Heap::glibc; }

void Heap::find_heaps(List<Found>& heaps) {
  std::uint64_t room[2048];
  const OwnMemory own{memory_};
  census::GlibcHeap glibc(own, room, 0);
  for (const MemoryMap::Mapping& mapping : memory_.mappings()) {
    if (!mapping.is_writable || mapping.written_bytes == 0) continue;
    if (const std::uint64_t bins =
            mapping.is_c_library ? glibc.find_bins(mapping.start, mapping.end - mapping.start) : 0) {
      main_arena_ = {bins_.add(bins) - to_fast_lists, bins + to_end};
      const std::uint64_t start = round_up(start_of_break(), 16);
      heaps.add({{start, static_cast<std::uint64_t>(sys(SYS_brk, 0))}, start});
    }
    for (std::uint64_t start = round_up(mapping.start, trace::glibc_heap_bytes);
         mapping.is_anonymous && start < mapping.end; start += trace::glibc_heap_bytes) {
      const bool is_written = memory_.first_written({start, start + 1}).start == start;
      const std::uint64_t arena = is_written ? glibc.arena_of(start, 0).value_or(0) : 0;
      const std::uint64_t offset = arena % trace::glibc_heap_bytes;
      const std::uint64_t bins = arena != 0 ? glibc.find_bins(arena - offset, trace::page_bytes) : 0;
      if (bins == 0) continue;
      // The arena itself follows the header of its first heap.
      const bool is_first = arena - offset == start;
      heaps.add(
          {{start, start + word_at(start + 16)}, is_first ? round_up(bins_.add(bins) + to_end, 16) : start + offset});
    }
  }
}

void Heap::walk() {
  List<Found> heaps;
  if (is_glibcs()) find_heaps(heaps);
  stretch_at_ = zeros<std::uint16_t>(trace::address_space_bytes / trace::glibc_heap_bytes + 1);
  stretches_.add({});
  std::size_t groups = 0;
  for (const auto& [whole, header] : heaps) {
    const std::uint64_t base = whole.start - whole.start % cover_bytes;
    const std::uint64_t end = std::max(std::min(whole.end, memory_.readable_until(whole.start)), whole.start);
    stretches_.add({{whole.start, end}, base, groups});
    groups += round_up(end - base + 16, cover_bytes) / group_bytes;
  }
  groups_ = zeros<Group>(groups);
  marks_ = zeros<std::uint64_t>(groups);
  covers_ = zeros<std::uint64_t>(groups / groups_in_cover);
  if (groups * sizeof(Group) > (8 << 20)) sys(SYS_madvise, groups_, groups * sizeof(Group), MADV_HUGEPAGE);
  for (std::size_t index = 1; index < std::min<std::size_t>(stretches_.size(), UINT16_MAX); ++index) {
    Stretch& stretch = stretches_[index];
    walk(stretch, heaps[index - 1].first_header);
    for (std::uint64_t at = stretch.start - stretch.start % trace::glibc_heap_bytes; at < stretch.end;
         at += trace::glibc_heap_bytes)
      stretch_at_[at / trace::glibc_heap_bytes] = static_cast<std::uint16_t>(index);
  }
  // These free blocks pass for ones in use.
  for (const std::uint64_t bins : bins_) {
    for (std::uint64_t list = 0; list < fast_lists; ++list)
      free_list(word_at(bins - to_fast_lists + 8 * list) + 16, least_size + 16 * list, 16);
  }
  for (const std::uint64_t cache : possible_caches_) free_cache(cache);
}

/// Cuts the stretch short at the first header that makes no sense. What follows is then memory like any other.
void Heap::walk(Stretch& stretch, std::uint64_t header) {
  const auto is_sound = [&](std::uint64_t at) {
    if (at + least_size > stretch.end) return false;
    const std::uint64_t head = word_at(at + 8);
    return head >= least_size && (head & (8 | is_mapped)) == 0 && (head & ~7UL) <= stretch.end - at;
  };
  for (bool goes_on = is_sound(header); goes_on;) {
    const std::uint64_t block = header + 16, size = size_of(block), next = header + size;
    // Each header tells where the next is, so among small blocks all that is ahead is fetched.
    if (size <= largest_in_stream) {
      for (std::uint64_t at = header; at < next; at += 64) fetch(at + trace::page_bytes);
    }
    // The last block of a heap is its top, which is free.
    const bool is_top = next + 16 > stretch.end;
    const bool is_free = is_top || ((word_at(next + 8) & before_is_in_use) == 0 && word_at(next) == size);
    const Place place = place_of(stretch, block);
    groups_[place.group].starts |= place.bit;
    (is_free ? marks_[place.group] : groups_[place.group].pending) |= place.bit;
    for (std::uint64_t at = round_up(block + 1, cover_bytes); at <= next + 8 && at < stretch.end; at += cover_bytes)
      covers_[place_of(stretch, at).group / groups_in_cover] = block;
    if (!is_free && counts_in_cache(size) != 0) possible_caches_.add(block);
    count_work(least_size);
    goes_on = is_sound(header = next);
  }
  stretch.end = std::min(stretch.end, header + 8);
}

bool Heap::is_pending(std::uint64_t block, std::uint64_t size) const {
  const Stretch* stretch = block % 16 == 0 && block < trace::address_space_bytes ? stretch_of(block) : nullptr;
  return stretch != nullptr && is_pending(place_of(*stretch, block)) && size_of(block) == size;
}

void Heap::free_list(std::uint64_t block, std::uint64_t size, std::uint64_t link_to_block) {
  while (is_pending(block, size)) {
    const Place place = place_of(*stretch_of(block), block);
    groups_[place.group].pending ^= place.bit;
    marks_[place.group] |= place.bit;
    // From 2.32 on, a link is mixed with its own address.
    const std::uint64_t link = word_at(block), unmixed = (link ^ block >> 12) + link_to_block;
    block = is_pending(unmixed, size) ? unmixed : link + link_to_block;
  }
}

void Heap::free_cache(std::uint64_t cache) {
  const std::uint64_t counts = counts_in_cache(size_of(cache));
  const auto first = [&](std::uint64_t list) { return word_at(cache + counts + 8 * list); };
  for (std::uint64_t list = 0; list < cached_sizes; ++list) {
    // The latest layout counts the room that is left.
    const bool is_empty = (word_at(cache + list * (counts / cached_sizes)) & (counts == 64 ? 0xff : 0xffff)) == 0;
    if (counts <= 128 && is_empty != (first(list) == 0)) return;
    if (first(list) != 0 && !is_pending(first(list), least_size + 16 * list)) return;
  }
  for (std::uint64_t list = 0; list < cached_sizes; ++list) free_list(first(list), least_size + 16 * list, 0);
}

std::uint64_t Heap::count_pending() const {
  const Stretch& last = stretches_.back();
  std::uint64_t count = 0;
  for (const Group& any : std::span(groups_, last.end != 0 ? place_of(last, last.end).group + 1 : 0))
    count += any.pending != 0 ? std::popcount(any.pending) : 0;
  return count;
}

}  // namespace tallymem::record::scan
