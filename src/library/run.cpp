#include "library/run.h"

namespace tallymem::library {

Run::Run(Device& device, Cached& object, CUstream stream, std::size_t work_bytes)
    : device_(device), stream_(stream), area_(Holding::Role::work_area, work_bytes, object.holding.name()) {
  if (is_capturing(stream)) {
    object.graphs.add(stream);
  } else {
    end_ = device.insist([] { return "make an event"; },
                         [&] { return object.work.event_for(*object.key.context, stream); });
  }
  if (work_bytes != 0) device.allocate(area_, *object.key.context, stream);
}

Run::~Run() {
  if (area_.address != 0) device_.budget.free(area_, stream_);
  if (end_ != nullptr) calls_.cuEventRecord(end_, stream_);
}

}  // namespace tallymem::library
