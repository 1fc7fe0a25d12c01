// A buffer grows in place while its input loads, by mapping pages into a reserved range. Each handle is released as
// soon as it is mapped, as NVIDIA's samples do; the mappings are used for the whole run and then undone.
// needs: gpu
// link: -lcuda
#include <cuda.h>
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

constexpr size_t capacity = size_t{8} << 30;
constexpr size_t chunk = 32 << 20;

void map_chunk(CUdeviceptr at) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle handle;
  must(cuMemCreate(&handle, chunk, &properties, 0));
  must(cuMemMap(at, chunk, 0, handle, 0));
  must(cuMemRelease(handle));
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  must(cuMemSetAccess(at, chunk, &access, 1));
}

int main() {
  must(cudaSetDevice(0));
  CUdeviceptr base;
  must(cuMemAddressReserve(&base, capacity, 0, 0, 0));
  size_t mapped = 0;
  for (int file = 0; file < 12; ++file, mapped += chunk) {
    map_chunk(base + mapped);
    must(cuMemsetD8(base + mapped, 1, chunk));
    usleep(5000);
  }
  for (unsigned pass = 0; pass < 250; ++pass) {
    must(cuMemsetD32(base, pass, mapped / 4));
    must(cuCtxSynchronize());
    usleep(5000);
  }
  for (size_t offset = 0; offset < mapped; offset += chunk) must(cuMemUnmap(base + offset, chunk));
  must(cuMemAddressFree(base, capacity));
}
