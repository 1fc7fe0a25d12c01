#include "record/core/enclosure.h"

#include "record/core/sys.h"

namespace tallymem::record {

void Enclosure::announce_change(Writer& writer, const HookFrame* frame) {
  constexpr std::uint64_t on_own_thread = std::uint64_t{1} << 63;
  LibraryCall within = call.frame >= frame ? call : LibraryCall{};
  const trace::ObjectKey threaded = threaded_library.object;
  if (within.frame == nullptr && threaded != trace::ObjectKey{} && frame->return_address >= threaded_library.start &&
      frame->return_address < threaded_library.end) {
    within = {.object = threaded, .visit = on_own_thread | static_cast<std::uint64_t>(threaded)};
  }
  if (within.visit == announced_) return;
  const bool resumes = within.frame != nullptr && within.visit < announced_ && announced_ < on_own_thread;
  announced_ = within.visit;
  writer.write(trace::Enter{{.time = now()}, within.object, within.name, resumes});
}

}  // namespace tallymem::record
