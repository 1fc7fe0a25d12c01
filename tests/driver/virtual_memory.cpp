#include <map>

#include "model.h"

using namespace test_driver;

namespace {

struct Physical {
  int device;
  std::int64_t bytes;  // in the process's figure
  int users = 1;
};

auto& mappings = *new std::map<CUdeviceptr, Physical*>;

CUresult make_handle(CUmemGenericAllocationHandle* handle, int device, std::int64_t bytes) {
  if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (!take(device, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(new Physical{device, bytes});
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuMemAddressReserve(CUdeviceptr* start, std::size_t bytes, std::size_t, CUdeviceptr, unsigned long long) {
  if (start == nullptr) return CUDA_ERROR_INVALID_VALUE;
  void* range = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *start = reinterpret_cast<CUdeviceptr>(range);
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr start, std::size_t bytes) {
  return munmap(reinterpret_cast<void*>(start), bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long) {
  if (properties == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  return make_handle(handle, properties->location.id, on_device ? static_cast<std::int64_t>(bytes) : 0);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void*, CUmemAllocationHandleType) {
  return make_handle(handle, 0, 0);
}
CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle, const CUmulticastObjectProp*) {
  return make_handle(handle, 0, 0);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const Lock lock(mutex);
  auto* physical = reinterpret_cast<Physical*>(handle);
  if (physical == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (--physical->users != 0) return CUDA_SUCCESS;
  take(physical->device, -physical->bytes);
  delete physical;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, std::size_t, std::size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  const Lock lock(mutex);
  if (handle == 0) return CUDA_ERROR_INVALID_VALUE;
  ++(mappings[start] = reinterpret_cast<Physical*>(handle))->users;
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr start, std::size_t bytes) {
  const Lock lock(mutex);
  for (auto next = mappings.lower_bound(start); next != mappings.end() && next->first < start + bytes;
       next = mappings.erase(next)) {
    cuMemRelease(reinterpret_cast<CUmemGenericAllocationHandle>(next->second));
  }
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  const Lock lock(mutex);
  if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
  Physical* physical = mappings.at(reinterpret_cast<CUdeviceptr>(address));
  ++physical->users;
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(physical);
  return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle, CUmemAllocationHandleType,
                                      unsigned long long) {
  if (shareable == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(shareable) = open("/dev/null", O_RDONLY);
  return CUDA_SUCCESS;
}
}
