// The library call within which a thread reaches the driver. The trace is told only when an event needs it, since most
// calls of a library take no memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "record/core/writer.h"
#include "record/stack/stacks.h"

namespace tallymem::record {

struct LibraryCall {
  trace::ObjectKey object;
  /// Null outside any call. A call that was left by a jump is known by the stack having shrunk past this.
  const HookFrame* frame;
  std::uint64_t visit;
  trace::NameId name;
  /// The driver refused a request for want of memory within it.
  bool ran_out;

  [[nodiscard]] bool encloses(const HookFrame* inner) const { return frame > inner; }
};

/// What a library allocates on threads of its own, from code in this range, goes to the object that it last worked on.
struct ThreadedLibrary {
  std::atomic<trace::ObjectKey> object;
  std::atomic<std::uintptr_t> start;
  std::atomic<std::uintptr_t> end;
};
inline constinit ThreadedLibrary threaded_library{};

/// All zeros is a valid state.
class Enclosure {
 public:
  /// Returns the call to put back afterwards.
  LibraryCall enter(trace::ObjectKey object, trace::NameId name, const HookFrame* frame) {
    const LibraryCall outer = call;
    call = {object, frame, ++visits_, name};
    return outer;
  }

  /// Call before an event of the hook with this frame is written.
  void announce(Writer& writer, const HookFrame* frame) {
    const bool is_alone = threaded_library.object.load(std::memory_order_relaxed) == trace::ObjectKey{};
    if (call.frame != nullptr || announced_ != 0 || !is_alone) [[unlikely]] {
      announce_change(writer, frame);
    }
  }

  LibraryCall call;

 private:
  void announce_change(Writer& writer, const HookFrame* frame);

  std::uint64_t visits_;
  std::uint64_t announced_;
};

}  // namespace tallymem::record
