#include "library/context.h"

#include "library/failure.h"

namespace tallymem::library {

Context::Context(int ordinal, const Context* before) : device(ordinal), before_(before) {
  TALLYMEM_CALL(cuDevicePrimaryCtxRetain, &handle, device);
  TALLYMEM_CALL(cuCtxGetId, handle, &id_);
}

void Context::require_alive(std::string_view thing) const {
  if (is_alive()) return;
  int devices = 0;
  TALLYMEM_CALL(cuDeviceGetCount, &devices);  // fails if the driver itself has gone
  throw Failure(TALLYMEM_CONTEXT_LOST, "GPU ", device, " has been reset since this ", thing,
                " was made. Destroy it, and make another.");
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  TALLYMEM_CALL(cuDeviceGetAttribute, &value, which, device);
  return value;
}

Scope::Scope(const Context& context) noexcept : calls_(context.calls), relaxed_(calls_) {
  CUcontext current = nullptr;
  calls_.cuCtxGetCurrent(&current);
  if (current == nullptr && context.device == 0) {
    // For good, as the runtime's first call would. A program's own cuFFT fails in a thread that has none.
    calls_.cuCtxSetCurrent(context.handle);
  } else if (current != context.handle) {
    has_pushed_ = calls_.cuCtxPushCurrent(context.handle) == CUDA_SUCCESS;
  }
}

Scope::~Scope() {
  CUcontext popped = nullptr;
  if (has_pushed_) calls_.cuCtxPopCurrent(&popped);
}

bool LateScope::enter() noexcept {
  if (scope_) return false;
  scope_.emplace(context_);
  return true;
}

void DestroyIfAlive::operator()(CUstream stream) const noexcept {
  if (!context->is_alive()) return;
  const Scope scope(*context);
  context->calls.cuStreamDestroy(stream);
}

void DestroyIfAlive::operator()(CUevent event) const noexcept {
  if (!context->is_alive()) return;
  const Scope scope(*context);
  context->calls.cuEventDestroy(event);
}

OwnedStream make_stream(const Context& context) {
  CUstream stream = nullptr;
  TALLYMEM_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, {&context}};
}

OwnedEvent make_event(const Context& context) {
  CUevent event = nullptr;
  TALLYMEM_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return {event, {&context}};
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  TALLYMEM_CALL(cuStreamIsCapturing, stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

StreamId id_of(CUstream stream) {
  StreamId id = 0;
  TALLYMEM_CALL(cuStreamGetId, stream, &id);
  return id;
}

CUgraph graph_of(CUstream stream) {
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

}  // namespace tallymem::library
