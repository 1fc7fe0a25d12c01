// Notices an allocation whose variable receives another while it is live, and whether that was the only pointer to it.
#pragma once

#include <cstdint>

#include "record/core/image.h"
#include "record/core/writer.h"
#include "record/overwrite/search.h"

namespace tallymem::record {

/// The variables that last received allocations on one thread. All zeros is a valid state.
///
/// A search cannot see the device. So there is none for a pointer that may have been copied there, and one that a
/// kernel may have been given is looked for only if the program goes on to release what its variable holds: a program
/// that keeps its pointers in a table on the device does not.
class Variables {
 public:
  /// Call before the driver stores into the variable.
  void look_at(const void* variable) {
    Slot& slot = slot_of(variable);
    if (slot.variable == variable && slot.present.bytes != 0 && still_holds(slot)) return;
    slot.variable = variable;
    slot.present = {};
    slot.doubts = 0;
  }

  /// Call once it has. `link` has the stack, call and layer for the events that this writes.
  void received(const void* variable, std::uint64_t bytes, Writer& writer, const trace::Link& link,
                const HookFrame* frame) {
    Slot& slot = slot_of(variable);
    if (slot.variable != variable) return;
    if (slot.present.bytes != 0) [[unlikely]] {
      overwritten(slot, writer, link, frame);
    }
    slot.present = {0 - *static_cast<const std::uint64_t*>(variable), bytes};
    slot.launches = launches_so_far();
    slot.may_be_on_device = false;
  }

  /// Call before an allocation is released.
  void released(std::uint64_t address, Writer& writer, const trace::Link& link, const HookFrame* frame) {
    for (Slot& slot : slots_) {
      if (slot.present.negated_address + address != 0) continue;
      slot.present = {};
      if (slot.doubts != 0) look_for_copies(slot, writer, link, frame);
    }
  }

  /// Call for a copy to the device.
  void copied(std::uintptr_t source, std::uint64_t bytes);

  /// For when the program takes managed memory, in which it may keep pointers and which a search would move.
  static void stop_searching();

  static void forget_parent();

 private:
  static constexpr std::size_t max_doubts = 4;

  struct Slot {
    const void* variable;
    Hidden present;
    std::uint64_t launches;
    bool may_be_on_device;
    /// The latest that were overwritten and are not known to be lost. A copy that was found may have been left over
    /// from a call, and be gone later.
    std::uint8_t doubts;
    bool any_was_launched;
    Hidden doubtful[max_doubts];
  };

  Slot& slot_of(const void* variable) {
    return slots_[reinterpret_cast<std::uintptr_t>(variable) * 0x9e3779b97f4a7c15 >> 60];
  }

  /// Not inline, so that the old value stays in no register of the hook's.
  [[gnu::noinline]] static bool still_holds(const Slot& slot);
  static void overwritten(Slot& slot, Writer& writer, const trace::Link& link, const HookFrame* frame);
  static void look_for_copies(Slot& slot, Writer& writer, const trace::Link& link, const HookFrame* frame);

  Slot slots_[16];
};

}  // namespace tallymem::record
