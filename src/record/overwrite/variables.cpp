#include "record/overwrite/variables.h"

#include <algorithm>

#include "record/core/sys.h"

namespace tallymem::record {
namespace {

/// What a stack does with its allocations shows in its first few.
constexpr std::uint8_t searches_for_each_stack = 3;

/// A copy this small may be of a pointer, or of a structure that has one.
constexpr std::uint64_t small_copy = 1024;

/// And one this small of a table of them, which the program may then free on the host.
constexpr std::uint64_t table_copy = 1 << 20;

/// By stack. Stacks that share a count lose only some searches.
std::atomic<std::uint8_t> searches[4096];
std::atomic<bool> is_stopped;

[[gnu::noinline]] void write_link(Writer& writer, trace::Link link, const void* variable, const Hidden& allocation,
                                  trace::Relation relation) {
  link.key = 0 - allocation.negated_address;
  link.other = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(variable));
  link.relation = relation;
  link.head.time = now();
  writer.write(link);
}

}  // namespace

bool Variables::still_holds(const Slot& slot) {
  return *static_cast<const std::uint64_t*>(slot.variable) + slot.present.negated_address == 0;
}

void Variables::overwritten(Slot& slot, Writer& writer, const trace::Link& link, const HookFrame* frame) {
  write_link(writer, link, slot.variable, slot.present, trace::Relation::overwritten);
  if (slot.may_be_on_device) return;
  slot.any_was_launched = (slot.doubts != 0 && slot.any_was_launched) || slot.launches != launches_so_far();
  if (slot.doubts == max_doubts) std::shift_left(slot.doubtful, slot.doubtful + slot.doubts--, 1);
  slot.doubtful[slot.doubts++] = slot.present;
  if (!slot.any_was_launched) look_for_copies(slot, writer, link, frame);
}

void Variables::look_for_copies(Slot& slot, Writer& writer, const trace::Link& link, const HookFrame* frame) {
  std::atomic<std::uint8_t>& made = searches[static_cast<std::size_t>(link.stack) % std::size(searches)];
  if (is_stopped || made >= searches_for_each_stack) return;
  ++made;
  Sought room[max_doubts] = {};
  const std::span sought(room, slot.doubts);
  for (std::size_t index = 0; index < sought.size(); ++index) sought[index].allocation = slot.doubtful[index];
  if (!search_for_copies(sought, frame)) return;
  slot.doubts = 0;
  for (const Sought& one : sought) {
    if (one.is_found) {
      slot.doubtful[slot.doubts++] = one.allocation;
    } else {
      write_link(writer, link, slot.variable, one.allocation, trace::Relation::lost);
    }
  }
}

void Variables::copied(std::uintptr_t source, std::uint64_t bytes) {
  for (Slot& slot : slots_) {
    if (bytes <= table_copy) slot.doubts = 0;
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
