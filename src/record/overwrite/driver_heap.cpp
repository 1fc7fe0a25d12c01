#include "record/overwrite/driver_heap.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "record/route/redirect.h"

namespace tallymem::record::driver_heap {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

/// Each block has a mark at the place that the low bits of its address give, with the next bits and its size. A block
/// that takes another's place only makes that one unknown.
constexpr int grain_bits = 4, place_bits = 20;
struct Mark {
  std::uint16_t tag;
  std::uint16_t grains;  // 0 for no block
};
constexpr std::uint16_t large = 4096;
std::atomic<Mark> marks[1 << place_bits];

/// The blocks of `large` grains or more.
struct Large {
  std::atomic<std::uintptr_t> start;
  std::atomic<std::size_t> bytes;
};
Large large_blocks[256];

const link_map* driver_map;

std::atomic<Mark>& mark_of(std::uintptr_t address) { return marks[(address >> grain_bits) % std::size(marks)]; }
std::uint16_t tag_of(std::uintptr_t address) {
  const std::uintptr_t rest = address >> (grain_bits + place_bits);
  return static_cast<std::uint16_t>(rest ^ rest >> 16);
}

void* add(void* block, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  if (block == nullptr) return block;
  const auto grains = static_cast<std::uint16_t>(std::min<std::size_t>((bytes + 15) >> grain_bits, large));
  mark_of(start).store({tag_of(start), grains}, relaxed);
  for (Large& place : std::span(large_blocks, grains == large ? std::size(large_blocks) : 0)) {
    if (std::uintptr_t none = 0; place.start.load(relaxed) != 0 || !place.start.compare_exchange_strong(none, start))
      continue;
    place.bytes = bytes;
    break;
  }
  return block;
}

void remove(void* block) {
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  if (block == nullptr) return;
  const Mark mark = mark_of(start).load(relaxed);
  if (mark.tag == tag_of(start)) mark_of(start).store({}, relaxed);
  if (mark.tag == tag_of(start) && mark.grains != 0 && mark.grains != large) return;
  for (Large& place : large_blocks) {
    if (place.start.load(relaxed) != start) continue;
    place.bytes = 0;
    place.start = 0;
  }
}

// The C library's, which are called only for the driver.
void* (*real_malloc)(std::size_t);
void* (*real_calloc)(std::size_t, std::size_t);
void* (*real_realloc)(void*, std::size_t);
void (*real_free)(void*);

void* on_malloc(std::size_t bytes) { return add(real_malloc(bytes), bytes); }
void* on_calloc(std::size_t count, std::size_t bytes) { return add(real_calloc(count, bytes), count * bytes); }

void* on_realloc(void* block, std::size_t bytes) {
  remove(block);
  return add(real_realloc(block, bytes), bytes);
}

void on_free(void* block) {
  remove(block);
  real_free(block);
}

/// Only if that is the C library's, which is then the same in every scope that the driver may have been opened into.
template <class Function>
bool find_first(std::string_view name, Function*& function) {
  const auto module = first_to_define(name);
  if (module) function = reinterpret_cast<Function*>(module->function(name));
  return module && module->soname() == "libc.so.6";
}

}  // namespace

void follow(const LoadedModule& driver) {
  if (!find_first("malloc", real_malloc) || !find_first("calloc", real_calloc) ||
      !find_first("realloc", real_realloc) || !find_first("free", real_free)) {
    return;
  }
  redirect_import(driver, "free", reinterpret_cast<std::uintptr_t>(&on_free));
  redirect_import(driver, "realloc", reinterpret_cast<std::uintptr_t>(&on_realloc));
  redirect_import(driver, "calloc", reinterpret_cast<std::uintptr_t>(&on_calloc));
  redirect_import(driver, "malloc", reinterpret_cast<std::uintptr_t>(&on_malloc));
  driver_map = &driver.map();
}

bool is_followed() { return driver_map != nullptr; }

bool has(std::uintptr_t address) {
  if (const auto module = LoadedModule::at(address)) return &module->map() == driver_map;
  for (const Large& block : large_blocks) {
    if (address - block.start < block.bytes) return true;
  }
  for (std::uintptr_t back = 0; back < large; ++back) {
    const std::uintptr_t start = address - (back << grain_bits);
    const Mark mark = mark_of(start).load(relaxed);
    if (mark.grains != 0 && mark.tag == tag_of(start)) return back < mark.grains;
  }
  return false;
}

}  // namespace tallymem::record::driver_heap
