// An NVSHMEM that never gives its heap back.
#include <cuda.h>
#include "stand_ins.h"

namespace {

constexpr std::size_t reserved_bytes = std::size_t{16} << 40;
constexpr std::size_t mapped_bytes = 64 << 20;

CUmemGenericAllocationHandle memory;

}  // namespace

int nvshmemx_hostlib_init_attr(unsigned, void*) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUdeviceptr heap = 0;
  if (cuMemAddressReserve(&heap, reserved_bytes, 0, 0, 0) != CUDA_SUCCESS) return 1;
  if (cuMemCreate(&memory, mapped_bytes, &properties, 0) != CUDA_SUCCESS) return 1;
  return cuMemMap(heap, mapped_bytes, 0, memory, 0) == CUDA_SUCCESS ? 0 : 1;
}

void nvshmemx_hostlib_finalize() { cuMemRelease(memory); }

void nvshmemx_vendor_get_version_info(int* major, int* minor, int* patch) {
  *major = 3;
  *minor = 0;
  *patch = 6;
}
