// Notices an allocation whose variable receives another while it is live, and whether that was the only pointer to it.
#pragma once

#include <cstdint>

#include "record/core/writer.h"
#include "record/overwrite/search.h"

namespace tallymem::record {

/// The variables that last received allocations on one thread. All zeros is a valid state.
class Variables {
 public:
  /// Call before the driver stores into the variable.
  void look_at(const void* variable) {
    Slot& slot = slot_of(variable);
    const bool is_known = slot.variable == variable && slot.present.bytes != 0;
    if (!is_known || !still_holds(slot)) slot = {.variable = variable};
  }

  /// Call once it has. `link` has the stack, call and layer for the events that this writes.
  void received(const void* variable, std::uint64_t bytes, Writer& writer, const trace::Link& link,
                const HookFrame* frame) {
    Slot& slot = slot_of(variable);
    if (slot.variable != variable) return;
    if (slot.present.bytes != 0) [[unlikely]] {
      look_for_copies(slot, writer, link, frame);
    }
    slot.present = {0 - *static_cast<const std::uint64_t*>(variable), bytes};
    slot.may_be_on_device = false;
  }

  /// Call before an allocation is released.
  void released(std::uint64_t address, Writer& writer, const trace::Link& link, const HookFrame* frame) {
    for (Slot& slot : slots_) {
      if (slot.present.negated_address + address != 0) continue;
      slot.present = {};
      if (slot.doubtful.bytes != 0) look_for_copies(slot, writer, link, frame);
    }
  }

  /// Call for a copy to the device, where no search reaches.
  void copied(std::uintptr_t source, std::uint64_t bytes);

  /// For when the program takes managed memory, in which it may keep pointers and which a search would move.
  static void stop_searching();

  static void forget_parent();

 private:
  struct Slot {
    const void* variable;
    Hidden present;
    /// The one before, if a copy of it was found. That may have been left over from a call, and be gone when
    /// the present one is replaced or released.
    Hidden doubtful;
    bool may_be_on_device;
  };

  Slot& slot_of(const void* variable) {
    return slots_[reinterpret_cast<std::uintptr_t>(variable) * 0x9e3779b97f4a7c15 >> 60];
  }

  /// Not inline, so that the old value stays in no register of the hook's.
  [[gnu::noinline]] static bool still_holds(const Slot& slot);
  static void look_for_copies(Slot& slot, Writer& writer, trace::Link link, const HookFrame* frame);

  Slot slots_[16];
};

}  // namespace tallymem::record
