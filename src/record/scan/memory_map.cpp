#include "record/scan/memory_map.h"

#include "record/scan/bare_file.h"
#include "trace/host_format.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

using trace::page_bytes;

/// The kernel is asked about each page of a mapping that is partly in use. A sanitizer's shadow has billions.
constexpr std::uint64_t most_pages_asked = 1 << 27;

/// A store that a whole machine shares is no part of one process. So much of it is read beyond the process's own size.
constexpr std::uint64_t most_shared = 1 << 30;

/// A larger file that is mapped for writing is data, which outlives the addresses of one process.
constexpr std::uint64_t largest_scratch_file = 64 << 20;

constexpr std::size_t pages_at_once = 4096;

}  // namespace

MemoryMap::MemoryMap() {
  BareFile("/proc/self/smaps").for_each_line([this](std::string_view line) { read_line(line); });
  const BareFile page_map("/proc/self/pagemap");
  if (mappings_.size() == 0) give_up(trace::Hindrance::no_snapshot);
  shared_left_ = most_shared;
  for (const Mapping& mapping : mappings_) shared_left_ += mapping.written_bytes;
  for (Mapping& mapping : mappings_) {
    if (mapping.start - trace::recorder_window < trace::recorder_window_bytes) continue;
    if (mapping.is_device) {
      // The device's memory must go back when the program ends.
      sys(SYS_munmap, mapping.start, mapping.end - mapping.start);
      mapping.is_readable = false;
    } else if (mapping.is_shared) {
      const bool is_scratch_file = mapping.is_writable && mapping.end - mapping.start <= largest_scratch_file;
      if (mapping.is_readable && (mapping.is_memory || is_scratch_file)) add_shared(mapping);
    } else if (mapping.written_bytes != 0) {
      add_private(mapping, page_map.descriptor());
    }
  }
}

void MemoryMap::read_line(std::string_view line) {
  if (!line.empty() && line[0] >= 'A' && line[0] <= 'Z') {
    for (const std::string_view label : {"Anonymous:", "Swap:", "Private_Hugetlb:", "Shared_Hugetlb:"}) {
      if (line.starts_with(label)) mappings_.back().written_bytes += trace::status_bytes(line, label);
    }
    return;
  }
  Mapping mapping{};
  const char* at = std::from_chars(line.begin(), line.end(), mapping.start, 16).ptr;
  if (line.end() - at < 8) return;
  const char* access = std::from_chars(at + 1, line.end(), mapping.end, 16).ptr + 1;
  std::string_view path = line;
  path.remove_prefix(std::min(line.find_first_of("/["), line.size()));
  mapping.is_readable = access[0] == 'r';
  mapping.is_writable = access[1] == 'w';
  mapping.is_shared = access[3] == 's';
  mapping.is_anonymous = path.empty() || path.starts_with("[anon:");
  mapping.is_first_stack = path == "[stack]";
  mapping.is_c_library =
      path.find("/libc.so.6") != std::string_view::npos || path.find("/libc-2.") != std::string_view::npos;
  for (const std::string_view start : {"/dev/shm/", "/dev/zero", "/memfd:", "/SYSV", "[anon_shmem:", "/anon_hugepage"})
    mapping.is_memory |= path.starts_with(start);
  mapping.is_device = path.starts_with("/dev/") && !mapping.is_memory && !path.starts_with("/dev/hugepages/");
  mappings_.add(mapping);
}

void MemoryMap::add_page(std::uint64_t page, const Mapping& mapping) {
  if (page != mapping.start && written_.size() != 0 && written_.back().end == page) {
    written_.back().end += page_bytes;
  } else {
    written_.add({page, page + page_bytes});
  }
}

void MemoryMap::add_private(Mapping& mapping, long page_map) {
  constexpr std::uint64_t present = 1UL << 63, swapped = 1UL << 62, of_file = 1UL << 61, is_guard = 1UL << 58;
  const std::uint64_t bytes = mapping.end - mapping.start;
  // A collector may have put pages out of reach to see who touches them.
  if (!mapping.is_readable && sys(SYS_mprotect, mapping.start, bytes, PROT_READ) != 0)
    give_up(trace::Hindrance::no_snapshot);
  if (mapping.written_bytes >= bytes) return static_cast<void>(written_.add(mapping));
  std::uint64_t entries[pages_at_once];
  for (std::uint64_t page = mapping.start; page < mapping.end;) {
    const std::size_t count = std::min<std::uint64_t>(pages_at_once, (mapping.end - page) / page_bytes);
    pages_asked_ += count;
    if (pages_asked_ > most_pages_asked) give_up(trace::Hindrance::too_sparse);
    if (sys(SYS_pread64, page_map, entries, 8 * count, page / page_bytes * 8) != static_cast<long>(8 * count))
      give_up(trace::Hindrance::no_snapshot);
    for (const std::uint64_t entry : std::span(entries, count)) {
      if ((entry & (present | swapped)) != 0 && (entry & (of_file | is_guard)) == 0) add_page(page, mapping);
      page += page_bytes;
    }
  }
}

/// A fork does not copy these page tables, so the pages are known only to the cache.
void MemoryMap::add_shared(const Mapping& mapping) {
  unsigned char is_resident[pages_at_once];
  for (std::uint64_t page = mapping.start; page < mapping.end && !lacks_shared_pages_;) {
    const std::size_t count = std::min<std::uint64_t>(pages_at_once, (mapping.end - page) / page_bytes);
    lacks_shared_pages_ = (pages_asked_ += count) > most_pages_asked || shared_left_ < count * page_bytes ||
                          sys(SYS_mincore, page, count * page_bytes, is_resident) != 0;
    for (std::size_t index = 0; index < count && !lacks_shared_pages_; ++index, page += page_bytes) {
      if ((is_resident[index] & 1) == 0) continue;
      add_page(page, mapping);
      shared_left_ -= page_bytes;
    }
  }
}

std::uint64_t MemoryMap::readable_until(std::uint64_t address) const {
  for (const Mapping* next = first_after(mappings_, address);
       next != mappings_.end() && next->has(address) && next->is_readable && !next->is_shared; ++next)
    address = next->end;
  return address;
}

}  // namespace tallymem::record::scan
