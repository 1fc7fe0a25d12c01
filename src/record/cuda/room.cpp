#include "record/cuda/room.h"

#include <sys/resource.h>

#include "record/core/lane.h"
#include "record/cuda/backend.h"
#include "record/cuda/meter.h"
#include "trace/proc_text.h"

namespace tallymem::record::cuda {

trace::Reason reason_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return trace::Reason::exhausted;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEINITIALIZED:
      return trace::Reason::not_ready;
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return trace::Reason::poisoned;
    default:
      return trace::Reason::rejected;
  }
}

void write_room(Writer& writer, trace::DeviceId device) {
  meter::write_neighbours(writer, device);
  char text[128];
  const std::uint64_t mapped = trace::leading_number(File("/proc/self/statm", O_RDONLY).read(text)) * trace::page_bytes;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys(SYS_getrlimit, RLIMIT_AS, &limit);
  const std::uint64_t most = std::min<std::uint64_t>(limit.rlim_cur, trace::address_space_bytes);
  writer.write(trace::Measure{.head = {.time = now()},
                              .bytes = static_cast<std::int64_t>(most - std::min(most, mapped)),
                              .subject = most,
                              .device = device,
                              .reading = trace::Reading::addresses_free});
}

void write_room(Lane& lane, trace::DeviceId device) {
  if (device > trace::DeviceId::none && static_cast<int>(device) < meter::max_devices) write_room(lane.writer, device);
}

trace::DeviceId write_room(Lane& lane) {
  CUdevice ordinal = -1;
  const bool is_known =
      driver::cuCtxGetDevice(&ordinal) == CUDA_SUCCESS && ordinal >= 0 && ordinal < meter::max_devices;
  const auto device = is_known ? static_cast<trace::DeviceId>(ordinal) : trace::DeviceId::none;
  write_room(lane.writer, device);
  return device;
}

}  // namespace tallymem::record::cuda
