#pragma once

#include "record/core/lane.h"
#include "record/opencl/devices.h"

namespace tallymem::record::opencl {

/// The events of one hooked call. The lane is busy only while they are written, so what the runtime allocates is seen.
class Call {
 public:
  Call(Lane& lane, const char* name, const HookFrame* frame) : lane_(lane), name_(name), frame_(frame) {}

  /// For a context or a device.
  template <class Handle>
  Device device(Handle handle) {
    const KeepErrno keep;
    const Busy busy(lane_);
    return device_of(handle);
  }

  /// Asks the runtime what the new object is, and to tell when it is really destroyed.
  void made(cl_mem memory, Device device);

  /// Fills in the time, the stack and the call.
  void acquire(trace::Acquire event);

  /// Writes nothing unless the error is for want of memory.
  void refuse(cl_int error, std::size_t bytes, Device device, trace::Space space = trace::Space::device);

  void reference(cl_mem memory);

  /// Before the real call, after which another thread may be handed the same key.
  Writer::Place release(trace::Layer layer, const void* key);
  void cancel(Writer::Place release) { lane_.writer.amend(release, trace::flag::cancelled); }

  /// Takes the release back if that call failed.
  void settle(cl_int error);

  /// The program has waited for a queue to run dry.
  void drained();

 private:
  void fail(trace::Fail event, cl_int error);

  Lane& lane_;
  const char* name_;
  const HookFrame* frame_;
  trace::Release release_{};
  Writer::Place place_ = 0;
};

}  // namespace tallymem::record::opencl
