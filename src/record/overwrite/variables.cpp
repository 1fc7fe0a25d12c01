#include "record/overwrite/variables.h"

#include <utility>

#include "record/core/sys.h"

namespace tallymem::record {
namespace {

/// What a stack does with its allocations shows in its first few.
constexpr std::uint8_t searches_for_each_stack = 3;

/// A copy this small may be of a pointer, or of a structure that has one.
constexpr std::uint64_t small_copy = 1024;

/// By stack. Stacks that share a count lose only some searches.
std::atomic<std::uint8_t> searches[4096];
std::atomic<bool> is_stopped;

}  // namespace

bool Variables::still_holds(const Slot& slot) {
  return *static_cast<const std::uint64_t*>(slot.variable) + slot.present.negated_address == 0;
}

void Variables::look_for_copies(Slot& slot, Writer& writer, trace::Link link, const HookFrame* frame) {
  Sought sought[] = {{slot.present, slot.present.bytes == 0}, {slot.doubtful, slot.doubtful.bytes == 0}};
  std::atomic<std::uint8_t>& made = searches[static_cast<std::size_t>(link.stack) % std::size(searches)];
  bool is_sure = !is_stopped && !slot.may_be_on_device && made < searches_for_each_stack;
  if (is_sure) {
    ++made;
    is_sure = search_for_copies(sought, frame);
  }
  slot.doubtful = is_sure && sought[0].is_found ? slot.present : Hidden{};
  link.other = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(slot.variable));
  for (const Sought& one : sought) {
    const bool is_lost = is_sure && !one.is_found;
    if (one.allocation.bytes == 0 || (!is_lost && &one != sought)) continue;
    link.key = 0 - one.allocation.negated_address;
    link.relation = is_lost ? trace::Relation::lost : trace::Relation::overwritten;
    link.head.time = now();
    writer.write(link);
  }
}

void Variables::copied(std::uintptr_t source, std::uint64_t bytes) {
  for (Slot& slot : slots_) {
    slot.doubtful = {};
    slot.may_be_on_device |= bytes <= small_copy || reinterpret_cast<std::uintptr_t>(slot.variable) - source < bytes;
  }
}

void Variables::stop_searching() { is_stopped = true; }

void Variables::forget_parent() {
  for (auto& made : searches) {
    if (made != 0) made = 0;
  }
  forget_parent_searches();
}

}  // namespace tallymem::record
