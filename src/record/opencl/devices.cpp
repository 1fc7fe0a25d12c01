#include "record/opencl/devices.h"

#include <algorithm>

#include "record/core/dictionary.h"
#include "record/core/image.h"
#include "record/opencl/backend.h"

namespace tallymem::record::opencl {
namespace {

constexpr std::size_t max_devices = 64;
constexpr cl_uint nvidia = 0x10de;

std::atomic<cl_device_id> devices[max_devices];
std::atomic<trace::DeviceId> last{trace::DeviceId::none};

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  TALLYMEM_CL(clGetDeviceInfo)(device, name, sizeof value, &value, nullptr);
  return value;
}

/// As NVML writes it.
void write_uuid(std::span<char> text, const std::array<unsigned char, CL_UUID_SIZE_KHR>& bytes) {
  auto at = std::ranges::copy(std::string_view("GPU"), text.begin()).out;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) *at++ = '-';
    for (const int shift : {4, 0}) *at++ = "0123456789abcdef"[bytes[index] >> shift & 15];
  }
}

void describe(cl_device_id device, trace::DeviceId id) {
  trace::DeviceEntry entry{.capacity = property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE), .id = id};
  if (property<cl_uint>(device, CL_DEVICE_VENDOR_ID) == nvidia) {
    write_uuid(entry.uuid, property<std::array<unsigned char, CL_UUID_SIZE_KHR>>(device, CL_DEVICE_UUID_KHR));
    entry.listed_pid = static_cast<std::uint32_t>(image.header->pid);
    entry.source = trace::FigureSource::own_pid;
  }
  auto name = property<std::array<char, 256>>(device, CL_DEVICE_NAME);
  name.back() = '\0';
  dictionary.add(entry, name.data());
}

}  // namespace

Device device_of(cl_device_id device) {
  for (std::size_t index = 0; index < max_devices; ++index) {
    const auto id = static_cast<trace::DeviceId>(static_cast<std::size_t>(trace::DeviceId::first_opencl) + index);
    cl_device_id known = nullptr;
    if (devices[index].compare_exchange_strong(known, device)) describe(device, id);
    if (known != nullptr && known != device) continue;
    last = id;
    return {id, (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0};
  }
  dictionary.note("The process uses more than 64 OpenCL devices; the others are counted as one unknown device.");
  return {};
}

Device device_of(cl_context context) {
  cl_device_id its[max_devices];
  const bool is_known = TALLYMEM_CL(clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof its, static_cast<void*>(its),
                                                      nullptr) == CL_SUCCESS;
  return is_known ? device_of(its[0]) : Device{};
}

trace::DeviceId last_device() { return last; }

void forget_parent() {
  for (auto& device : devices) device = nullptr;
  last = trace::DeviceId::none;
}

}  // namespace tallymem::record::opencl
