// Which module holds an address. From glibc 2.35 on, `_dl_find_object` says so without a lock. Before that the
// recorder keeps an index of its own, which it brings up to date at each load.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>

namespace tallymem::record {

struct ModuleSpan {
  std::uintptr_t start;
  std::uintptr_t end;
  const link_map* map;
  const std::uint8_t* eh_frame_header;  // may be null
};

/// Takes no lock, and may be called in a signal handler or while other threads open and close libraries.
std::optional<ModuleSpan> find_module(std::uintptr_t address);

/// False under musl, and under a glibc older than 2.28.
bool can_find_modules();

/// Call where the loader's list holds still.
void index_modules();

/// What a glibc without `_dl_find_object` gives in its place.
namespace old_glibc {

bool is_in_use();
const link_map* first_module();
const link_map* own_module();
std::span<const Elf64_Phdr> segments_of(const link_map& map);

}  // namespace old_glibc
}  // namespace tallymem::record
