#include "record/route/module_index.h"

#include <gnu/libc-version.h>

#include <algorithm>
#include <atomic>

#include "record/core/c_library.h"
#include "record/core/dictionary.h"
#include "record/core/sys.h"
#include "record/route/loaded_module.h"
#include "trace/proc_text.h"

namespace tallymem::record {

/// `struct dl_find_object`, which older headers lack.
struct FoundByLoader {
  std::uint64_t flags;
  ModuleSpan span;
  std::uint64_t reserved[7];
};
int ask_loader(std::uintptr_t address, FoundByLoader* found) asm("_dl_find_object");

[[gnu::visibility("hidden")]] extern const Elf64_Ehdr own_header asm("__ehdr_start");

namespace {

constexpr std::uint64_t oldest_glibc_minor = 28;
constexpr std::size_t max_modules = 4096;

/// These follow each other in the private part of a `link_map`, at an offset that depends on the version.
struct Headers {
  const Elf64_Phdr* first;
  std::uintptr_t entry;
  Elf64_Half count;
};
constexpr std::size_t max_headers_offset = 1024;
std::atomic<std::size_t> headers_offset;

const Headers& headers_at(const link_map& map, std::size_t offset) {
  return *reinterpret_cast<const Headers*>(reinterpret_cast<const char*>(&map) + offset);
}

bool find_headers_offset() {
  const link_map* own = old_glibc::own_module();
  const void* first = reinterpret_cast<const char*>(&own_header) + own_header.e_phoff;
  for (std::size_t offset = sizeof *own; own != nullptr && offset < max_headers_offset; offset += sizeof first) {
    if (const Headers& headers = headers_at(*own, offset);
        headers.first == first && headers.count == own_header.e_phnum) {
      headers_offset = offset;
      return true;
    }
  }
  return false;
}

ModuleSpan span_of(const link_map& map) {
  ModuleSpan span{.start = ~std::uintptr_t{0}, .map = &map};
  for (const Elf64_Phdr& segment : old_glibc::segments_of(map)) {
    const std::uintptr_t start = map.l_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) span.eh_frame_header = reinterpret_cast<const std::uint8_t*>(start);
    if (segment.p_type != PT_LOAD) continue;
    span.start = std::min(span.start, start & ~(trace::page_bytes - 1));
    span.end = std::max(span.end, start + segment.p_memsz);
  }
  return span;
}

/// The kernel leaves a hole between the segments of the loader and of the program, and libraries are mapped into it.
bool is_in_a_segment(const link_map& map, std::uintptr_t address) {
  return std::ranges::any_of(old_glibc::segments_of(map), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - map.l_addr - segment.p_vaddr < segment.p_memsz;
  });
}

/// Whether the word at a place, which may be unmapped at any moment, has the value's lower half. The kernel compares
/// them, on its way to waking no thread.
bool holds(const volatile void* place, std::uintptr_t value) {
  return sys(SYS_futex, place, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, place, static_cast<std::uint32_t>(value)) >= 0;
}

/// Nothing tells of a dlclose, so an entry is only a lead, which each reader checks. That also makes it harmless to
/// read one while it is being replaced.
class Entry {
 public:
  [[nodiscard]] const link_map* map() const { return map_.load(std::memory_order_relaxed); }

  [[nodiscard]] std::optional<ModuleSpan> find(std::uintptr_t address) const {
    if (address >= end_.load(std::memory_order_acquire) || address < start_) return std::nullopt;
    const link_map* module = map_;
    if (module == nullptr || !holds(witness_, witnessed_) || !holds(&module->l_ld, dynamic_) || !is_listed(*module))
      return std::nullopt;
    return is_in_a_segment(*module, address) ? std::optional(span_of(*module)) : std::nullopt;
  }

  /// An entry that is right stays as it is, so that no reader misses a module that is loaded.
  void set(const link_map& module) {
    const Elf64_Dyn* strings = LoadedModule(module).dynamic_entry(DT_STRTAB);
    if (strings == nullptr) return;
    const ModuleSpan span = span_of(module);
    map_ = &module;
    dynamic_ = reinterpret_cast<std::uintptr_t>(module.l_ld);
    witness_ = &strings->d_un;
    witnessed_ = strings->d_un.d_ptr;
    start_ = span.start;
    end_ = span.end;
  }

  void clear() {
    end_ = 0;
    map_ = nullptr;
  }

  /// Of the look at the loader's list that last met it.
  std::uint64_t seen = 0;

 private:
  /// The module before it may be closed meanwhile.
  static bool is_listed(const volatile link_map& module) {
    for (const link_map* before = module.l_prev; before != nullptr; before = module.l_prev) {
      if (holds(&before->l_next, reinterpret_cast<std::uintptr_t>(&module))) break;
      if (module.l_prev == before) return false;
    }
    return true;
  }

  std::atomic<std::uintptr_t> start_, end_, dynamic_;
  std::atomic<const link_map*> map_;
  /// A word in the module that the loader has relocated, which no other use of that memory would have.
  std::atomic<const void*> witness_;
  std::atomic<std::uintptr_t> witnessed_;
};

constinit Entry entries[max_modules];
std::atomic<std::size_t> entries_used;
std::uint64_t looks;

/// Entries are mostly in the order of the loader's list, so the search starts `from` the last one found.
Entry* entry_of(const link_map* map, Entry* from = entries) {
  Entry* end = entries + entries_used;
  if (Entry* found = std::ranges::find(from, end, map, &Entry::map); found != end) return found;
  Entry* found = std::ranges::find(entries, from, map, &Entry::map);
  return found != from ? found : nullptr;
}

Entry* free_entry() {
  if (Entry* entry = entry_of(nullptr)) return entry;
  return entries_used < max_modules ? &entries[entries_used++] : nullptr;
}

}  // namespace

std::optional<ModuleSpan> find_module(std::uintptr_t address) {
  if (is_present(ask_loader)) {
    FoundByLoader found;
    return ask_loader(address, &found) == 0 ? std::optional(found.span) : std::nullopt;
  }
  for (const Entry& entry : std::span(entries, entries_used)) {
    if (const auto span = entry.find(address)) return span;
  }
  return std::nullopt;
}

bool can_find_modules() {
  if (is_present(ask_loader) || headers_offset != 0) return true;
  constexpr std::size_t minor_at = 2;  // in "2.28"
  return old_glibc::is_in_use() && trace::leading_number(gnu_get_libc_version() + minor_at) >= oldest_glibc_minor &&
         find_headers_offset();
}

void index_modules() {
  if (is_present(ask_loader)) return;
  ++looks;
  Entry* entry = entries;
  for (const link_map* map = old_glibc::first_module(); map != nullptr; map = map->l_next) {
    entry = entry_of(map, entry);
    if (entry == nullptr) entry = free_entry();
    if (entry == nullptr) {
      dictionary.note("The process has loaded so many libraries that some stacks end early.");
      break;
    }
    entry->set(*map);
    entry->seen = looks;
  }
  for (Entry& known : std::span(entries, entries_used)) {
    if (known.seen != looks) known.clear();
  }
}

namespace old_glibc {

// On musl, gcompat supplies the version but not the list.
bool is_in_use() { return !is_present(ask_loader) && is_present(gnu_get_libc_version) && is_present(&_r_debug); }

const link_map* first_module() { return _r_debug.r_map; }

const link_map* own_module() {
  const link_map* map = first_module();
  while (map != nullptr && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

std::span<const Elf64_Phdr> segments_of(const link_map& map) {
  const Headers& headers = headers_at(map, headers_offset);
  return {headers.first, headers.count};
}

}  // namespace old_glibc
}  // namespace tallymem::record
