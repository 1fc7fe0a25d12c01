#pragma once

#include <span>
#include <vector>

#include "library/context.h"

namespace tallymem::library {

/// Streams on which a plan's panels run beside those on its caller's. It needs a Scope, and is for one thread at a
/// time.
class Lanes {
 public:
  /// The count includes the caller's.
  Lanes(const Context& context, int count);

  /// False while they have another stream's work, for which this one would then wait.
  [[nodiscard]] bool claim(CUstream callers);

  /// Calls `queue(streams)` with so many, of which the caller's is the first. What it queues follows the caller's
  /// earlier work and comes before its later work, even if it throws.
  void run(CUstream callers, int count, const auto& queue) {
    streams_[0] = callers;
    const std::span<const CUstream> streams = std::span(streams_).first(count);
    for (CUstream other : streams.subspan(1)) check(order(callers, other), "cuStreamWaitEvent");
    try {
      queue(streams);
    } catch (...) {
      static_cast<void>(join(streams));
      throw;
    }
    check(join(streams), "cuStreamWaitEvent");
  }

 private:
  [[nodiscard]] CUresult join(std::span<const CUstream> streams) const;
  [[nodiscard]] CUresult order(CUstream earlier, CUstream later) const;

  std::vector<OwnedStream> others_;
  std::vector<CUstream> streams_{nullptr};
  OwnedEvent between_;
  StreamId last_user_ = 0;
};

}  // namespace tallymem::library
