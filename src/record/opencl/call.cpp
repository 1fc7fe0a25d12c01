#include "record/opencl/call.h"

#include <algorithm>

#include "libraries/opencl_rows.h"
#include "record/core/dictionary.h"
#include "record/host/backing.h"
#include "record/host/call.h"
#include "record/nvtx/backend.h"

namespace tallymem::record::opencl {
namespace {

using trace::Kind;
using trace::Layer;

/// Numbers the runtime's holds on objects. A callback may come after its object's handle has been used again.
std::atomic<std::uintptr_t> last_hold;
std::atomic<bool> has_released;

template <class T>
T property(cl_mem memory, cl_mem_info name) {
  T value{};
  TALLYMEM_CL(clGetMemObjectInfo)(memory, name, sizeof(T), static_cast<void*>(&value),
                                  nullptr);  // NOLINT(bugprone-sizeof-expression)
  return value;
}

std::size_t image_bytes(cl_mem image) {
  std::size_t bytes = 1;
  for (const cl_image_info name :
       {CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE}) {
    std::size_t factor = 0;
    TALLYMEM_CL(clGetImageInfo)(image, name, sizeof factor, &factor, nullptr);
    bytes *= std::max<std::size_t>(factor, 1);
  }
  return bytes;
}

void CL_CALLBACK on_destroyed(cl_mem /*memory*/, void* hold) {
  if (Lane* lane = host::lane_to_release())
    lane->writer.write(
        trace::Release{.head = {.time = now()}, .key = reinterpret_cast<std::uintptr_t>(hold), .layer = Layer::hold});
}

}  // namespace

void Call::made(cl_mem memory, Device device) {
  const KeepErrno keep;
  const Busy busy(lane_);
  const bool is_buffer = property<cl_mem_object_type>(memory, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER;
  trace::Acquire event{
      .key = reinterpret_cast<std::uintptr_t>(memory),
      .bytes = is_buffer ? property<std::size_t>(memory, CL_MEM_SIZE) : image_bytes(memory),
      .parent = reinterpret_cast<std::uintptr_t>(property<cl_mem>(memory, CL_MEM_ASSOCIATED_MEMOBJECT)),
      .layer = Layer::handle,
      .kind = is_buffer ? Kind::buffer : Kind::image};
  if (device.id == trace::DeviceId::none) device = device_of(property<cl_context>(memory, CL_MEM_CONTEXT));
  event.device = device.id;
  if (device.is_cpu && (property<cl_mem_flags>(memory, CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) != 0)
    event.kind = Kind::wrapping_buffer;
  if (event.parent != 0) event.kind = Kind::sub_buffer;
  acquire(event);
  if (event.parent != 0) return;
  if (device.is_cpu) const host::backing::Expected at_first_use(event.bytes);
  const std::uintptr_t hold = ++last_hold;
  const auto set_callback = TALLYMEM_CL(clSetMemObjectDestructorCallback);
  if (set_callback == nullptr || set_callback(memory, on_destroyed, reinterpret_cast<void*>(hold)) != CL_SUCCESS)
    return;
  lane_.writer.write(trace::Acquire{.head = {.time = now()},
                                    .key = hold,
                                    .parent = event.key,
                                    .device = device.id,
                                    .layer = Layer::hold,
                                    .kind = Kind::hold});
}

void Call::acquire(trace::Acquire event) {
  const Busy busy(lane_);
  event.stack = lane_.stacks.read(frame_);
  event.call = dictionary.name(name_);
  event.launches = launches_so_far();
  lane_.enclosure.announce(lane_.writer, frame_);
  nvtx::write_counts(lane_.writer);
  event.head.time = now();
  lane_.writer.write(event);
}

void Call::fail(trace::Fail event, cl_int error) {
  const Busy busy(lane_);
  const auto* code = std::ranges::find(libraries::rows::opencl_codes, error, &libraries::Code::value);
  if (code != std::end(libraries::rows::opencl_codes)) event.error = dictionary.name(code->name);
  event.code = error;
  event.stack = lane_.stacks.read(frame_);
  event.call = dictionary.name(name_);
  lane_.enclosure.announce(lane_.writer, frame_);
  event.head.time = now();
  lane_.writer.write(event);
}

void Call::refuse(cl_int error, std::size_t bytes, Device device, trace::Space space) {
  const bool is_for_want = error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_RESOURCES ||
                           error == CL_OUT_OF_HOST_MEMORY || (error == CL_INVALID_BUFFER_SIZE && bytes != 0);
  if (is_for_want)
    fail({.bytes = bytes, .device = device.id, .space = space, .is_request = 1, .reason = trace::Reason::exhausted},
         error);
}

void Call::reference(cl_mem memory) {
  lane_.writer.write(trace::Reference{
      .head = {.time = now()}, .key = reinterpret_cast<std::uintptr_t>(memory), .layer = Layer::handle});
}

Writer::Place Call::release(Layer layer, const void* key) {
  if (key == nullptr) return 0;
  const Busy busy(lane_);
  release_ = {.key = reinterpret_cast<std::uintptr_t>(key),
              .stack = lane_.stacks.read(frame_),
              .call = dictionary.name(name_),
              .layer = layer};
  release_.head.time = now();
  place_ = lane_.writer.write(release_);
  has_released.store(true, std::memory_order_relaxed);
  return place_;
}

void Call::settle(cl_int error) {
  if (error == CL_SUCCESS || place_ == 0) return;
  cancel(place_);
  if (error != CL_INVALID_MEM_OBJECT && error != CL_INVALID_VALUE) return;
  fail({.key = release_.key,
        .device = trace::DeviceId::none,
        .reason = trace::Reason::rejected,
        .layer = release_.layer},
       error);
}

void Call::drained() {
  if (has_released.exchange(false)) lane_.writer.write(trace::Mark{{.time = now()}, trace::Milestone::drained});
}

}  // namespace tallymem::record::opencl
