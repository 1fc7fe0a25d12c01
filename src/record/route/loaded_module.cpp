#include "record/route/loaded_module.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "record/core/sys.h"
#include "record/route/module_index.h"

namespace tallymem::record {
namespace {

constexpr std::uintptr_t page_of(std::uintptr_t address) { return address & ~(trace::page_bytes - 1); }

/// A GNU hash table does not state how many symbols there are: the last is at the end of its last chain.
std::size_t count_symbols(const std::uint32_t* gnu_hash) {
  const std::uint32_t bucket_count = gnu_hash[0];
  const std::uint32_t first_hashed = gnu_hash[1];
  const std::uint32_t* buckets = gnu_hash + 4 + 2 * std::size_t{gnu_hash[2]};
  const std::uint32_t* chains = buckets + bucket_count;
  std::uint32_t last = *std::max_element(buckets, buckets + bucket_count);
  if (last < first_hashed) return first_hashed;
  while ((chains[last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

using Indexes = std::pair<std::size_t, std::size_t>;

/// The symbols that may have this name.
Indexes chain_of(std::string_view name, const std::uint32_t* gnu_hash) {
  std::uint32_t hash = 5381;
  for (const char character : name) hash = hash * 33 + static_cast<unsigned char>(character);
  const std::uint32_t* buckets = gnu_hash + 4 + 2 * std::size_t{gnu_hash[2]};
  const std::uint32_t first = gnu_hash[0] != 0 ? buckets[hash % gnu_hash[0]] : 0;
  if (first == 0 || first < gnu_hash[1]) return {};
  std::uint32_t last = first;
  while ((buckets[gnu_hash[0] + last - gnu_hash[1]] & 1) == 0) ++last;
  return {first, last + 1};
}

}  // namespace

std::optional<LoadedModule> LoadedModule::at(std::uintptr_t address) {
  const auto found = find_module(address);
  return found ? std::optional(LoadedModule(*found->map)) : std::nullopt;
}

Elf64_Dyn* LoadedModule::dynamic_entry(Elf64_Sxword tag) const {
  for (Elf64_Dyn* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry;
  }
  return nullptr;
}

std::uintptr_t LoadedModule::table_bias() const {
  const Elf64_Dyn* strings = dynamic_entry(DT_STRTAB);
  return strings != nullptr && strings->d_un.d_ptr < base() ? base() : 0;
}

std::string_view LoadedModule::soname() const {
  const Elf64_Dyn* entry = dynamic_entry(DT_SONAME);
  return entry == nullptr ? "" : table<char>(DT_STRTAB) + entry->d_un.d_val;
}

std::span<const Elf64_Phdr> LoadedModule::segments() const {
  if (old_glibc::is_in_use()) return old_glibc::segments_of(*map_);
  // The program's mapping may have holes, and then the loader reports only the part around an address.
  if (map_ == first_module()) return {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  const auto found = find_module(reinterpret_cast<std::uintptr_t>(map_->l_ld));
  if (!found) return {};
  const auto* start = reinterpret_cast<const char*>(found->start);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(start);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= trace::page_bytes) {
    return {reinterpret_cast<const Elf64_Phdr*>(start + header->e_phoff), header->e_phnum};
  }
  return {};
}

std::span<const std::uint8_t> LoadedModule::build_id() const {
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_NOTE || segment.p_align > 4) continue;
    const auto* at = reinterpret_cast<const std::uint8_t*>(base() + segment.p_vaddr);
    for (const std::uint8_t* end = at + segment.p_memsz; at + sizeof(Elf64_Nhdr) <= end;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(at);
      const std::uint8_t* contents = at + sizeof *note + (note->n_namesz + 3UL) / 4 * 4;
      at = contents + (note->n_descsz + 3UL) / 4 * 4;
      if (at <= end && note->n_type == NT_GNU_BUILD_ID && std::memcmp(note + 1, "GNU", 4) == 0) {
        return {contents, note->n_descsz};
      }
    }
  }
  return {};
}

std::span<Elf64_Sym> LoadedModule::symbols() const {
  if (const auto* hash = table<std::uint32_t>(DT_HASH)) return {table<Elf64_Sym>(DT_SYMTAB), hash[1]};
  if (const auto* hash = table<std::uint32_t>(DT_GNU_HASH)) return {table<Elf64_Sym>(DT_SYMTAB), count_symbols(hash)};
  return {};
}

bool LoadedModule::is_exported_function(std::size_t index) const {
  constexpr Elf64_Half old_version = 0x8000;
  const Elf64_Sym& symbol = table<const Elf64_Sym>(DT_SYMTAB)[index];
  if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return false;
  const auto* versions = table<const Elf64_Half>(DT_VERSYM);
  return versions == nullptr || (versions[index] & old_version) == 0;
}

template <class Accept>
std::uintptr_t LoadedModule::find(std::string_view name, Accept accept) const {
  const auto* all = table<const Elf64_Sym>(DT_SYMTAB);
  const auto* gnu_hash = table<const std::uint32_t>(DT_GNU_HASH);
  const auto [first, end] = gnu_hash != nullptr ? chain_of(name, gnu_hash) : Indexes{0, symbols().size()};
  for (std::size_t index = first; index < end; ++index) {
    if (name_of(all[index]) == name && accept(index)) return base() + all[index].st_value;
  }
  return 0;
}

std::uintptr_t LoadedModule::function(std::string_view name) const {
  return find(name, [this](std::size_t index) { return is_exported_function(index); });
}

std::uintptr_t LoadedModule::variable(std::string_view name) const {
  return find(name, [this](std::size_t index) {
    const Elf64_Sym& symbol = table<const Elf64_Sym>(DT_SYMTAB)[index];
    return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT;
  });
}

std::span<const Elf64_Rela> LoadedModule::relocation_table(Elf64_Sxword start, Elf64_Sxword size) const {
  const Elf64_Dyn* bytes = dynamic_entry(size);
  if (bytes == nullptr) return {};
  return {table<const Elf64_Rela>(start), bytes->d_un.d_val / sizeof(Elf64_Rela)};
}

bool LoadedModule::store(std::uintptr_t* slot, std::uintptr_t value) const {
  const auto address = reinterpret_cast<std::uintptr_t>(slot);
  bool writable = false;
  bool protected_after_loading = false;
  for (const Elf64_Phdr& segment : segments()) {
    const std::uintptr_t start = base() + segment.p_vaddr;
    const std::uintptr_t end = start + segment.p_memsz;
    if (segment.p_type == PT_LOAD && address >= start && address < end) writable = (segment.p_flags & PF_W) != 0;
    // The loader protects whole pages only, rounding both ends down.
    if (segment.p_type == PT_GNU_RELRO) protected_after_loading = address >= page_of(start) && address < page_of(end);
  }
  const auto protect = [&](int protection) {
    return !protected_after_loading || sys(SYS_mprotect, page_of(address), trace::page_bytes, protection) == 0;
  };
  if (!writable || !protect(PROT_READ | PROT_WRITE)) return false;
  *slot = value;
  protect(PROT_READ);
  return true;
}

const link_map* first_module() {
  if (old_glibc::is_in_use()) return old_glibc::first_module();
  const auto own = LoadedModule::at(reinterpret_cast<std::uintptr_t>(&first_module));
  const link_map* map = own ? &own->map() : nullptr;
  while (map != nullptr && map->l_prev != nullptr) map = map->l_prev;
  return map;
}

std::optional<LoadedModule> first_to_define(std::string_view function, const link_map* from) {
  for (const link_map* map = from; map != nullptr; map = map->l_next) {
    if (const LoadedModule module(*map); module.function(function) != 0) return module;
  }
  return std::nullopt;
}

}  // namespace tallymem::record
