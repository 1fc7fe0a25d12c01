#pragma once

#include "library/device.h"

namespace tallymem::library {

/// Memory from the budget for what is queued on a stream meanwhile. It needs a Scope.
class WorkArea {
 public:
  WorkArea(Device& device, const Context& context, CUstream stream, std::size_t bytes, std::string_view user);
  WorkArea(const WorkArea&) = delete;
  WorkArea& operator=(const WorkArea&) = delete;
  ~WorkArea();

  /// Null if it has no bytes.
  [[nodiscard]] std::byte* start() const { return reinterpret_cast<std::byte*>(area_.address); }

 private:
  Device& device_;
  CUstream stream_;
  Holding area_;
};

/// One use of a cached object on a stream: it lends a work area, and keeps the object until the queued work is done.
/// It needs a Scope, and no other Run of that object meanwhile.
class Run {
 public:
  Run(Device& device, Cached& object, CUstream stream, std::size_t work_bytes);

  [[nodiscard]] std::byte* work_area() const { return area_.start(); }
  [[nodiscard]] bool is_captured() const { return end_ == nullptr; }

 private:
  struct RecordOn {
    void operator()(CUevent event) const noexcept { calls->cuEventRecord(event, stream); }

    const Driver* calls;
    CUstream stream;
  };

  std::unique_ptr<CUevent_st, RecordOn> end_;  // after the area has been freed
  WorkArea area_;
};

}  // namespace tallymem::library
