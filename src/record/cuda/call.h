#pragma once

#include <optional>

#include "record/core/lane.h"
#include "record/cuda/driver.h"
#include "record/cuda/meter.h"
#include "record/cuda/places.h"
#include "record/cuda/sent.h"
#include "record/scan/backend.h"

namespace tallymem::record::cuda {

using trace::Kind;
using trace::Layer;
using trace::Space;

/// What the driver's `ioctl` needs to know of the call that this thread is in.
struct Flight {
  bool inside;    // a hooked call, or the recorder
  bool watching;  // for the call's first entry into the kernel
  std::optional<Function> function;
  meter::Devices measured;
  Writer::Place release;
};
extern constinit thread_local Flight flight;

/// Stands in for `ioctl` within the driver.
int on_kernel_entry(int descriptor, unsigned long request, void* argument);

/// Whether a release would have failed whatever it was given. Libraries release what they have left after the driver
/// has shut down, and ignore the error.
constexpr bool is_drivers_own_failure(CUresult result) {
  return result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_UNKNOWN || result == CUDA_ERROR_OPERATING_SYSTEM ||
         result == CUDA_ERROR_MPS_RPC_FAILURE;
}

/// One hooked call, and the events that it writes.
///
/// The driver cannot take or return device memory without entering the kernel, and most calls never do. So the
/// driver's figure, which costs many times an ordinary call, is read at a call's first `ioctl` and again at its end.
class Call {
 public:
  Call(Lane& lane, Function function, const HookFrame* frame)
      : lane_(lane), busy_(lane), frame_(frame), outer_(flight), function_(function) {
    flight = {.inside = true, .function = function};
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (flight.measured != 0 || (result_ != CUDA_SUCCESS && result_ != CUDA_ERROR_NOT_READY)) [[unlikely]] {
      finish();
    }
    if (lane_.retriable.failure != 0) [[unlikely]] {
      cancel_retried_failure();
    }
    flight = outer_;
  }

  /// Makes the real call. `cause` is what any memory that no event explains was taken for.
  template <class Real>
  CUresult run(Kind cause, const Real& real) {
    if (!driver_enters_kernel.load(std::memory_order_relaxed)) [[unlikely]] {
      measure_in_advance();
    }
    return run_frequent(cause, real);
  }

  /// The same, for calls too frequent to be measured unless they are seen to enter the kernel.
  template <class Real>
  CUresult run_frequent(Kind cause, const Real& real) {
    cause_ = cause;
    const Busy free(lane_, false);
    flight.watching = flight.measured == 0;
    result_ = real();
    flight.watching = false;
    return result_;
  }

  /// The same, for calls that may enter the kernel every time and seldom take memory: as if they had no hook.
  template <class Real>
  CUresult run_unwatched(const Real& real) {
    const Busy free(lane_, false);
    flight.inside = false;
    result_ = real();
    flight.inside = true;
    return result_;
  }

  /// Makes a call that releases something.
  template <class Real>
  CUresult run_release(Kind cause, Layer layer, std::uint64_t key, const Real& real, std::uint64_t extent = 0) {
    // Recorded before the real call: once it returns, another thread may be handed the same key.
    flight.release = release(layer, key, extent);
    ask(key);
    lane_.variables.released(key);
    if (cause == Kind::module) sent::forget_kernels();
    if (run(cause, real) != CUDA_SUCCESS) {
      cancel_release();
      if (!is_drivers_own_failure(result_)) {
        fail({.key = key, .bytes = extent, .device = place().device, .layer = layer});
      }
    }
    return result_;
  }

  /// Makes a call that asks for `wanted`. Records a failure, and leaves it to the caller to `acquire` on success.
  template <class Real>
  bool run_request(Kind cause, const trace::Acquire& wanted, const Real& real) {
    ask(wanted.bytes);
    if (run(cause, real) == CUDA_SUCCESS) return true;
    refuse(wanted);
    return false;
  }

  /// Call first if the driver will store an address in the caller's variable, whose old value may be the only pointer
  /// to another allocation. A library's variables are left alone.
  template <class Address>
  void watch(const Address* variable) {
    variable_ = variable;
    is_watching_ = sizeof *variable == 8 && variable != nullptr && !lane_.enclosure.call.encloses(frame_);
    if (is_watching_) lane_.variables.look_at(variable);
  }

  /// The size, key or kernel that the call is about. By this a retry is told from another call of the same function.
  void ask(std::uint64_t asked) { asked_ = asked; }

  /// Records that the real call did not give `wanted`.
  void refuse(const trace::Acquire& wanted);

  /// Fills in the time and the launch count; the stack and the call too, unless the event names its call.
  void acquire(trace::Acquire event);

  /// For a key that the driver stored in the caller's variable.
  template <class Key>
  void acquire(trace::Acquire event, const Key* variable) {
    if (variable == nullptr || key_of(*variable) == 0) return;
    event.key = key_of(*variable);
    event.variable = static_cast<std::uint32_t>(key_of(variable));
    acquire(event);
    if (is_watching_ && variable == variable_ &&
        lane_.variables.received(variable, lane_.writer, {.stack = stack(), .call = name(), .layer = event.layer}))
      scan::ask(lane_, trace::ScanOccasion::overwriting);
  }

  Writer::Place release(Layer layer, std::uint64_t key, std::uint64_t extent = 0);
  void cancel_release() { lane_.writer.amend(flight.release, trace::flag::cancelled); }
  void reference(Layer layer, std::uint64_t key);
  void mark(trace::Milestone what, std::uint64_t value) {
    lane_.writer.write(trace::Mark{{.time = now()}, what, value});
  }

  /// Records that a holding is exported or imported. `handle` is what the processes pass between them, if it is data.
  void share(trace::Relation relation, Layer layer, std::uint64_t key, std::string_view handle = {});

  [[nodiscard]] Lane& lane() const { return lane_; }
  [[nodiscard]] CUresult result() const { return result_; }
  trace::StackId stack();
  [[nodiscard]] trace::NameId name() const;
  Place place();
  void set_place(Place place) { place_ = place; }

  /// Whether work put on the stream goes into a graph and does not run.
  [[nodiscard]] bool is_captured(CUstream stream) const;

  static void forget_parent();

 private:
  friend int on_kernel_entry(int descriptor, unsigned long request, void* argument);
  static std::atomic<bool> driver_enters_kernel;

  void measure_in_advance();
  void tell_scans(const trace::Acquire& event);
  void fail(trace::Fail event);
  void cancel_retried_failure();
  void finish();
  trace::Measure describe_stack_growth();

  Lane& lane_;
  Busy busy_;
  const HookFrame* frame_;
  Flight outer_;
  Function function_;
  Kind cause_ = Kind::other;
  bool failure_recorded_ = false;
  bool is_watching_ = false;
  CUresult result_ = CUDA_SUCCESS;
  const void* variable_ = nullptr;
  std::uint64_t asked_ = 0;
  std::optional<trace::StackId> stack_;
  std::optional<Place> place_;
};

}  // namespace tallymem::record::cuda
