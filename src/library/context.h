// One life of a device's primary context, from its start to a reset, and the driver's objects that end with it.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "library/driver.h"

namespace tallymem::library {

/// Never destroyed, so that an owner can always ask whether its own has ended.
class Context {
 public:
  /// Starts the primary context if need be, and keeps it from ending when its other users let go.
  Context(int ordinal, const Context* before);

  /// The handle stays the same through a reset, so only the id tells.
  [[nodiscard]] bool is_alive() const noexcept {
    unsigned long long now = 0;
    return calls.cuCtxGetId(handle, &now) == CUDA_SUCCESS && now == id_;
  }

  /// Says why a `thing` that was made in this context can no longer be used.
  void require_alive(std::string_view thing) const;

  [[nodiscard]] int attribute(CUdevice_attribute which) const;

  const Driver& calls = driver();
  const int device;
  CUcontext handle = nullptr;

 private:
  unsigned long long id_ = 0;
  [[maybe_unused]] const Context* before_;  // for leak checkers
};

/// Keeps this thread's calls from spoiling another stream's capture, for a while. That is all that a pool's calls need,
/// unless their stream is a default one.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& calls) noexcept : calls_(calls) {
    calls_.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { calls_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& calls_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Does that, and makes a living context current.
class Scope {
 public:
  explicit Scope(const Context& context) noexcept;
  ~Scope();

 private:
  const Driver& calls_;
  RelaxedCapture relaxed_;
  bool has_pushed_ = false;
};

/// A RelaxedCapture that becomes a Scope when one turns out to be needed.
class LateScope {
 public:
  explicit LateScope(const Context& context) noexcept : context_(context), relaxed_(context.calls) {}

  /// Returns false if it had been entered before. It is out of line, so that no caller is compiled once for each case.
  [[gnu::noinline]] bool enter() noexcept;

 private:
  const Context& context_;
  RelaxedCapture relaxed_;
  std::optional<Scope> scope_;
};

/// After a reset the handle may be another object's, so it is left alone.
struct DestroyIfAlive {
  void operator()(CUstream stream) const noexcept;
  void operator()(CUevent event) const noexcept;

  const Context* context = nullptr;
};

using OwnedStream = std::unique_ptr<CUstream_st, DestroyIfAlive>;
using OwnedEvent = std::unique_ptr<CUevent_st, DestroyIfAlive>;

inline bool is_default_stream(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/// These need a Scope.
OwnedStream make_stream(const Context& context);
OwnedEvent make_event(const Context& context);
bool is_capturing(CUstream stream);
/// Handles are used again, and one stands for each thread's default stream. To ask spoils the stream's capture.
using StreamId = unsigned long long;
StreamId id_of(CUstream stream);
/// Null unless the stream is being captured, and that has not been spoiled.
CUgraph graph_of(CUstream stream);

}  // namespace tallymem::library
