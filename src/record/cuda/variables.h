// Notices an allocation whose variable receives another while it is live.
#pragma once

#include <cstdint>

#include "record/core/writer.h"

namespace tallymem::record::cuda {

/// The variables that last received allocations on one thread. All zeros is a valid state.
class Variables {
 public:
  /// Call before the driver stores into the variable.
  void look_at(const void* variable) {
    Slot& slot = slot_of(variable);
    if (slot.variable != variable || slot.present != *static_cast<const std::uint64_t*>(variable)) slot = {variable};
  }

  /// Call once it has, and tells whether that overwrote an allocation. `link` has the stack, call and layer for the
  /// event.
  bool received(const void* variable, Writer& writer, const trace::Link& link) {
    Slot& slot = slot_of(variable);
    if (slot.variable != variable) return false;
    const bool is_overwriting = slot.present != 0;
    if (is_overwriting) [[unlikely]] {
      overwritten(slot, writer, link);
    }
    slot.present = *static_cast<const std::uint64_t*>(variable);
    return is_overwriting;
  }

  /// Call before an allocation is released.
  void released(std::uint64_t address) {
    for (Slot& slot : slots_) {
      if (slot.present != address) continue;
      slot.present = 0;
      if (slot.earlier[0] != 0) trust_the_host(slot);
    }
  }

 private:
  struct Slot {
    const void* variable;
    std::uint64_t present;
    /// The latest that it has held before.
    std::uint64_t earlier[4];
  };

  Slot& slot_of(const void* variable) {
    return slots_[reinterpret_cast<std::uintptr_t>(variable) * 0x9e3779b97f4a7c15 >> 60];
  }

  static void overwritten(Slot& slot, Writer& writer, trace::Link link);

  /// A program that has kernels keep its pointers in a table on the device does not release what the variable holds.
  static void trust_the_host(Slot& slot);

  Slot slots_[16];
};

}  // namespace tallymem::record::cuda
