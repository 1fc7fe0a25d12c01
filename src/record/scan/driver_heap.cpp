#include "record/scan/driver_heap.h"

#include <atomic>

#include "record/core/sys.h"
#include "record/route/module_index.h"
#include "record/route/redirect.h"
#include "record/scan/inventory.h"

namespace tallymem::record::scan::driver_heap {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

/// Blocks start 32 bytes apart or more. Each such place has a byte, which needs no atomic change as a bit would, in
/// leaves that are made as they are needed.
using Mark = std::atomic<bool>;
constexpr int grain_bits = 5, leaf_bits = 28;
constexpr std::size_t marks_in_leaf = std::size_t{1} << (leaf_bits - grain_bits);
std::atomic<Mark*> leaves[trace::address_space_bytes >> leaf_bits];

std::uintptr_t module_start, module_end;
bool follows_heap;

std::atomic<Mark*>& leaf_of(std::uintptr_t block) { return leaves[(block >> leaf_bits) % std::size(leaves)]; }
Mark& mark_in(Mark* leaf, std::uintptr_t block) { return leaf[(block >> grain_bits) % marks_in_leaf]; }

void* add(void* made) {
  const auto block = reinterpret_cast<std::uintptr_t>(made);
  if (block == 0) return made;
  Mark* leaf = leaf_of(block);
  if (leaf == nullptr) {
    Mark* fresh = map_array<Mark>(marks_in_leaf);
    if (fresh == nullptr) return made;
    leaf_of(block).compare_exchange_strong(leaf, fresh) ? void(leaf = fresh)
                                                        : void(sys(SYS_munmap, fresh, marks_in_leaf));
  }
  mark_in(leaf, block).store(true, relaxed);
  return made;
}

/// Its copies of addresses would otherwise stay behind in free memory, and pass for the program's once that is used
/// again.
void wipe_addresses(std::uintptr_t block) {
  constexpr std::size_t most_words = 1024;
  auto* words = reinterpret_cast<std::uint64_t*>(block);
  const Span addresses = devices::bounds();
  for (std::uint64_t& word : std::span(words, std::min((words[-1] & ~7UL) / 8 - 2, most_words))) {
    if (addresses.has(word)) word = 0;
  }
}

void remove(void* freed) {
  const auto block = reinterpret_cast<std::uintptr_t>(freed);
  if (Mark* leaf = leaf_of(block)) mark_in(leaf, block).store(false, relaxed);
}

enum Row { allocate, allocate_counted, make, resize, release, destroy, destroy_sized, row_count };
void* (*real[row_count])(std::uintptr_t, std::uintptr_t);

template <Row Called>
void* hook(std::uintptr_t a, std::uintptr_t b) {
  if (Called > resize && a != 0 && has_block(a)) wipe_addresses(a);
  if (Called >= resize) remove(reinterpret_cast<void*>(a));
  return Called <= resize ? add(real[Called](a, b)) : real[Called](a, b);
}

/// Only if that is the usual library's, which is then the same in every scope that the driver may have been opened
/// into.
template <Row Called>
bool redirect(const LoadedModule& driver, std::string_view name, std::string_view soname) {
  const auto module = first_to_define(name);
  if (!module || module->soname() != soname) return false;
  real[Called] = reinterpret_cast<void* (*)(std::uintptr_t, std::uintptr_t)>(module->function(name));
  redirect_import(driver, name, reinterpret_cast<std::uintptr_t>(&hook<Called>));
  return true;
}

}  // namespace

void follow(const LoadedModule& driver) {
  if (const auto code = find_module(reinterpret_cast<std::uintptr_t>(driver.map().l_ld))) {
    module_start = code->start;
    module_end = code->end;
  }
  constexpr std::string_view c = "libc.so.6", cxx = "libstdc++.so.6";
  follows_heap = redirect<release>(driver, "free", c) && redirect<resize>(driver, "realloc", c) &&
                 redirect<allocate_counted>(driver, "calloc", c) && redirect<allocate>(driver, "malloc", c);
  if (follows_heap && redirect<destroy>(driver, "_ZdlPv", cxx) && redirect<destroy_sized>(driver, "_ZdlPvm", cxx))
    redirect<make>(driver, "_Znwm", cxx);
}

bool is_followed() { return follows_heap; }

bool is_in_module(std::uintptr_t address) { return address - module_start < module_end - module_start; }

bool has_block(std::uintptr_t block) {
  Mark* leaf = leaf_of(block).load(relaxed);
  return leaf != nullptr && mark_in(leaf, block).load(relaxed);
}

}  // namespace tallymem::record::scan::driver_heap
