#include "record/cuda/call.h"

#include "record/core/dictionary.h"
#include "record/cuda/backend.h"
#include "record/cuda/internals.h"
#include "record/cuda/pools.h"
#include "record/cuda/room.h"
#include "record/library/backend.h"
#include "record/nvtx/backend.h"
#include "record/python/backend.h"

namespace tallymem::record::cuda {

constinit thread_local Flight flight{};
std::atomic<bool> Call::driver_enters_kernel;

namespace {

std::atomic<trace::NameId> names[function_count];

/// Every call returns such an error from then on, and the first says it all.
std::atomic<bool> poison_recorded;

/// The runtime finds out that a thread has no context by making the call. It then sets one up and calls again, so the
/// program sees no failure.
bool wants_context(CUresult result) {
  return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_INVALID_CONTEXT ||
         result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

void measure_before(Lane& lane) {
  flight.watching = false;
  flight.measured = meter::in_use.load(std::memory_order_acquire);
  if (flight.measured == 0) return;
  lane.writer.amend(flight.release, trace::flag::measured);
  meter::write(lane.writer, flight.measured, {.device = trace::DeviceId::none, .reading = trace::Reading::before_call});
}

}  // namespace

int on_kernel_entry(int descriptor, unsigned long request, void* argument) {
  if (!Call::driver_enters_kernel.load(std::memory_order_relaxed)) Call::driver_enters_kernel = true;
  if (!flight.inside) {
    flight.inside = true;
    const int result =
        measure_internal(descriptor, request, argument, static_cast<const HookFrame*>(__builtin_frame_address(0)));
    flight.inside = false;
    return result;
  }
  if (flight.watching) {
    if (Lane* lane = current_lane()) {
      const Busy busy(*lane);
      measure_before(*lane);
    }
  }
  return meter::enter_kernel(descriptor, request, argument);
}

trace::NameId call_in_flight() {
  return flight.function ? dictionary.name(row_of(*flight.function).name) : trace::NameId{};
}

void Call::measure_in_advance() {
  if (meter::identified != 0) {
    dictionary.note(
        "This driver does not enter the kernel through ioctl, so every allocation is measured, which is slower, and "
        "memory taken by launches and waits is unexplained.");
  }
  measure_before(lane_);
}

void Call::acquire(trace::Acquire event) {
  if (event.call == trace::NameId{}) {
    event.stack = stack();
    event.call = name();
  }
  lane_.enclosure.announce(lane_.writer, frame_);
  nvtx::write_counts(lane_.writer);
  event.launches = launches_so_far();
  event.head.time = now();
  lane_.writer.write(event);
  if (event.layer == Layer::address) python::follow(event.key);
  python::on_acquired(event.head.time);
  tell_scans(event);
}

void Call::tell_scans(const trace::Acquire& event) {
  if (event.kind == Kind::registered) scan::devices::note_registered(event.key, event.bytes);
  if (event.kind != Kind::plain && event.kind != Kind::pool_block && event.kind != Kind::pinned &&
      event.kind != Kind::managed)
    return;
  scan::devices::add({.start = event.key,
                      .bytes = event.bytes,
                      .is_judged = true,
                      .is_pinned = event.space == Space::pinned,
                      .is_managed = event.kind == Kind::managed});
  scan::on_acquired(lane_, static_cast<std::int64_t>(event.bytes), event.head.time);
}

Writer::Place Call::release(Layer layer, std::uint64_t key, std::uint64_t extent) {
  trace::Release event{.key = key, .extent = extent, .stack = stack(), .call = name(), .layer = layer};
  if (layer == Layer::address) python::forget(key), scan::devices::remove(key);
  if (layer == Layer::registration) scan::devices::note_unregistered(key);
  if (layer == Layer::context) sent::forget_kernels();
  event.head.time = now();
  return lane_.writer.write(event);
}

void Call::reference(Layer layer, std::uint64_t key) {
  lane_.writer.write(trace::Reference{{.time = now()}, key, stack(), name(), layer});
}

void Call::share(trace::Relation relation, Layer layer, std::uint64_t key, std::string_view handle) {
  // The other process has it now.
  if (layer == Layer::address) scan::devices::note_sent(key, scan::devices::Route::copy);
  const std::uint64_t token = handle.empty() ? 0 : hash_text(handle) | 1;
  lane_.writer.write(trace::Link{{.time = now()}, key, token, stack(), name(), layer, relation});
}

void Call::fail(trace::Fail event) {
  const char* error = nullptr;
  if (driver::cuGetErrorName(result_, &error) == CUDA_SUCCESS && error != nullptr) event.error = dictionary.name(error);
  event.code = result_;
  event.stack = stack();
  event.call = name();
  event.reason = reason_of(result_);
  event.variable = static_cast<std::uint32_t>(key_of(variable_));
  lane_.enclosure.announce(lane_.writer, frame_);
  if (event.reason == trace::Reason::poisoned) poison_recorded = true;
  if (event.reason == trace::Reason::exhausted) {
    lane_.enclosure.call.ran_out = true;
    mark(trace::Milestone::launches, launches_so_far());
    library::write_last_uses(lane_);
    write_room(lane_.writer, event.device);
    python::on_refusal();
  }
  event.head.time = now();
  const Writer::Place place = lane_.writer.write(event);
  if (wants_context(result_)) lane_.retriable = {place, static_cast<std::size_t>(function_), asked_};
  failure_recorded_ = true;
  if (event.reason == trace::Reason::exhausted) scan::ask(lane_, trace::ScanOccasion::failure);
}

void Call::cancel_retried_failure() {
  const auto& [failure, function, asked] = lane_.retriable;
  if (function != static_cast<std::size_t>(function_) || asked != asked_ || wants_context(result_)) return;
  lane_.writer.amend(failure, trace::flag::cancelled);
  lane_.retriable = {};
}

void Call::refuse(const trace::Acquire& wanted) {
  // Libraries pass requests for nothing on to the driver, and ignore the error.
  if (wanted.bytes == 0 && result_ != CUDA_ERROR_OUT_OF_MEMORY) return;
  fail({.bytes = wanted.bytes, .device = wanted.device, .space = wanted.space, .is_request = 1});
}

trace::StackId Call::stack() {
  if (!stack_) stack_ = lane_.stacks.read(frame_);
  return *stack_;
}

trace::NameId Call::name() const {
  std::atomic<trace::NameId>& known = names[static_cast<std::size_t>(function_)];
  if (known.load(std::memory_order_relaxed) == trace::NameId{}) known = dictionary.name(row_of(function_).name);
  return known.load(std::memory_order_relaxed);
}

Place Call::place() {
  if (!place_) place_ = current_place();
  return *place_;
}

bool Call::is_captured(CUstream stream) const {
  if (stream == nullptr && row_of(function_).per_thread_stream) stream = CU_STREAM_PER_THREAD;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver::cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// The runtime launches kernels that belong to no context, and others launch functions that do.
trace::Measure Call::describe_stack_growth() {
  trace::Measure reading{};
  driver::cuCtxGetLimit(&reading.subject, CU_LIMIT_STACK_SIZE);
  const char* kernel = nullptr;
  const bool is_launch = std::string_view(row_of(function_).name).starts_with("cuLaunch");
  if (is_launch && result_ == CUDA_SUCCESS &&
      driver::cuFuncGetName(&kernel, reinterpret_cast<CUfunction>(asked_)) != CUDA_SUCCESS) {
    driver::cuKernelGetName(&kernel, reinterpret_cast<CUkernel>(asked_));
  }
  if (kernel != nullptr) reading.name = dictionary.lesser_name(kernel);
  return reading;
}

void Call::finish() {
  const trace::Reason reason = reason_of(result_);
  const bool is_news = !failure_recorded_ &&
                       (reason == trace::Reason::exhausted || (reason == trace::Reason::poisoned && !poison_recorded));
  if (!is_news && flight.measured == 0) return;
  const KeepErrno keep;
  const RelaxedCapture relaxed;
  if (is_news) fail({.device = place().device, .is_request = 1});
  if (flight.measured == 0) return;
  const bool may_load_kernel = cause_ == Kind::module || cause_ == Kind::graph || cause_ == Kind::kernel_stack;
  if (may_load_kernel && stack_limit_changed(place().context)) cause_ = Kind::kernel_stack;
  trace::Measure reading = cause_ == Kind::kernel_stack ? describe_stack_growth() : trace::Measure{};
  reading.stack = stack();
  reading.call = name();
  reading.context = place().context;
  reading.device = place().device;
  reading.reading = trace::Reading::after_call;
  reading.cause = cause_;
  lane_.enclosure.announce(lane_.writer, frame_);
  pools::write_sizes(lane_.writer);
  meter::write(lane_.writer, flight.measured, reading);
}

void Call::forget_parent() {
  for (auto& name : names) name = trace::NameId{};
  poison_recorded = false;
}

}  // namespace tallymem::record::cuda
