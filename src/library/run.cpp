#include "library/run.h"

namespace tallymem::library {
namespace {

/// Returns the event that is to mark the work's end, or null if a graph keeps the object.
CUevent keep_for(Device& device, Cached& object, CUstream stream) {
  if (!is_capturing(stream))
    return device.insist([] { return "make an event"; },
                         [&] { return object.work.event_for(*object.key.context, stream); });
  object.graphs.add(stream);
  return nullptr;
}

}  // namespace

WorkArea::WorkArea(Device& device, const Context& context, CUstream stream, std::size_t bytes, std::string_view user)
    : device_(device), stream_(stream), area_(Holding::Role::work_area, bytes, user) {
  if (bytes != 0) device.allocate(area_, context, stream);
}

WorkArea::~WorkArea() {
  if (area_.address != 0) device_.budget.free(area_, stream_);
}

Run::Run(Device& device, Cached& object, CUstream stream, std::size_t work_bytes)
    : end_(keep_for(device, object, stream), {&driver(), stream}),
      area_(device, *object.key.context, stream, work_bytes, object.holding.name()) {}

}  // namespace tallymem::library
