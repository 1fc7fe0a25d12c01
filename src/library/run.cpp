#include "library/run.h"

namespace tallymem::library {

WorkArea::WorkArea(Device& device, const Context& context, CUstream stream, std::size_t bytes, std::string_view user)
    : device_(device), stream_(stream), area_(Holding::Role::work_area, bytes, user) {
  if (bytes != 0) device.allocate(area_, context, stream);
}

WorkArea::~WorkArea() {
  if (area_.address != 0) device_.budget.free(area_, stream_);
}

Run::Run(Device& device, Cached& object, CUstream stream, std::size_t work_bytes) : stream_(stream) {
  if (is_capturing(stream)) {
    object.graphs.add(stream);
  } else {
    end_ = device.insist([] { return "make an event"; },
                         [&] { return object.work.event_for(*object.key.context, stream); });
  }
  area_.emplace(device, *object.key.context, stream, work_bytes, object.holding.name());
}

Run::~Run() {
  area_.reset();
  if (end_ != nullptr) calls_.cuEventRecord(end_, stream_);
}

}  // namespace tallymem::library
