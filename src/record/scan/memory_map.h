#pragma once

#include <span>

#include "record/scan/job.h"

namespace tallymem::record::scan {

/// The snapshot's mappings, and the pages in them that the program may have written. To read any other would take
/// memory, or wait for a disk or a device.
class MemoryMap {
 public:
  struct Mapping : Span {
    bool is_readable, is_writable, is_shared;
    bool is_anonymous, is_first_stack, is_c_library;
    /// Shared memory, and no file on a disk.
    bool is_memory;
    bool is_device;
    /// Private pages that were written, resident or in swap.
    std::uint64_t written_bytes;
  };

  MemoryMap();

  [[nodiscard]] std::span<const Mapping> mappings() const { return mappings_; }

  /// Whether there was too much shared memory to read it all.
  [[nodiscard]] bool lacks_shared_pages() const { return lacks_shared_pages_; }

  /// Where the private memory that can be read from this address on ends.
  [[nodiscard]] std::uint64_t readable_until(std::uint64_t address) const;

  [[nodiscard]] bool is_readable(std::uint64_t address, std::uint64_t bytes) const {
    return readable_until(address) - address >= bytes;
  }

  template <class Visit>
  void for_each_written(Span within, Visit visit) const {
    for (Span part{}; (part = first_written(within)).start < within.end; within.start = part.end) visit(part);
  }

  /// Empty, and at the end of `within`, if there is none.
  [[nodiscard]] Span first_written(Span within) const {
    const Span* span = first_after(written_, within.start);
    if (span == written_.end() || span->start >= within.end) return {within.end, within.end};
    return {std::max(span->start, within.start), std::min(span->end, within.end)};
  }

 private:
  void read_line(std::string_view line);
  void add_private(Mapping& mapping, long page_map);
  void add_shared(const Mapping& mapping);
  void add_page(std::uint64_t page, const Mapping& mapping);

  List<Mapping> mappings_;
  List<Span> written_;
  std::uint64_t pages_asked_ = 0;
  std::uint64_t shared_left_ = 0;
  bool lacks_shared_pages_ = false;
};

}  // namespace tallymem::record::scan
