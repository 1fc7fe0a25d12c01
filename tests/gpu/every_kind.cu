// Takes each kind of memory, holds it all at once, and gives it back. A second process imports some of it.
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstring>
#include <string>
#include <vector>

#include "check.h"

namespace {

constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

__global__ void touch(char* bytes) { *bytes = 1; }

CUdeviceptr map(CUmemGenericAllocationHandle handle) {
  CUdeviceptr start = 0;
  CHECK(cuMemAddressReserve(&start, 1024 * MiB, 0, 0, 0));
  CHECK(cuMemMap(start, 48 * MiB, 0, handle, 0));
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemSetAccess(start, 48 * MiB, &access, 1));
  return start;
}

void unmap(CUdeviceptr start) {
  CHECK(cuMemUnmap(start, 48 * MiB));
  CHECK(cuMemAddressFree(start, 1024 * MiB));
}

void borrow(long descriptor) {
  cudaIpcMemHandle_t shared;
  CHECK(std::fread(&shared, sizeof shared, 1, stdin) != 1);
  void* borrowed = nullptr;
  CHECK(cudaIpcOpenMemHandle(&borrowed, shared, cudaIpcMemLazyEnablePeerAccess));
  CUmemGenericAllocationHandle handle = 0;
  CHECK(cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(descriptor), by_descriptor));
  unmap(map(handle));
  CHECK(cuMemRelease(handle));
  CHECK(cudaIpcCloseMemHandle(borrowed));
}

void share(const char* program, void* plain, CUmemGenericAllocationHandle handle) {
  int exported = -1;
  cudaIpcMemHandle_t shared;
  CHECK(cuMemExportToShareableHandle(&exported, handle, by_descriptor, 0));
  CHECK(cudaIpcGetMemHandle(&shared, plain));
  const int inherited = dup(exported);
  // NOLINTNEXTLINE(bugprone-command-processor)
  FILE* importer = popen((std::string(program) + " " + std::to_string(inherited)).c_str(), "w");
  std::fwrite(&shared, sizeof shared, 1, importer);
  CHECK(pclose(importer));
  close(inherited);
  close(exported);
}

/// Its launches free one block and leave another.
cudaGraphExec_t make_graph(cudaStream_t stream, char** left) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  char* scratch = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&scratch, 11 * MiB, stream));
  touch<<<1, 1, 0, stream>>>(scratch);
  CHECK(cudaFreeAsync(scratch, stream));
  CHECK(cudaMallocAsync(left, 13 * MiB, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphDestroy(graph));
  return executable;
}

}  // namespace

int main(int count, char** words) {
  CHECK(cudaFree(nullptr));
  if (count > 1) {
    borrow(std::stol(words[1]));
    return 0;
  }
  char *plain, *small, *pitched, *managed, *pinned, *ordered, *pooled, *from_graph;
  std::size_t pitch = 0;
  std::vector<char> registered(5 * MiB);
  CHECK(cudaMalloc(&plain, 65 * MiB));
  CHECK(cudaMalloc(&small, 256));
  CHECK(cudaMallocPitch(&pitched, &pitch, 1000, 3000));
  CHECK(cudaMallocManaged(&managed, 7 * MiB));
  CHECK(cudaMallocHost(&pinned, 3 * MiB));
  CHECK(cudaHostRegister(registered.data(), registered.size(), 0));

  const cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  cudaArray_t flat, cube;
  cudaMipmappedArray_t pyramid;
  CHECK(cudaMallocArray(&flat, &floats, 1024, 2048));
  CHECK(cudaMalloc3DArray(&cube, &floats, make_cudaExtent(128, 128, 64)));
  CHECK(cudaMallocMipmappedArray(&pyramid, &floats, make_cudaExtent(1024, 1024, 0), 2));

  cudaStream_t stream = nullptr;
  cudaMemPool_t pool = nullptr;
  cudaMemPoolProps on_device{};
  on_device.allocType = cudaMemAllocationTypePinned;
  on_device.location = {cudaMemLocationTypeDevice, 0};
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMemPoolCreate(&pool, &on_device));
  CHECK(cudaMallocAsync(&ordered, 17 * MiB, stream));
  CHECK(cudaMallocFromPoolAsync(&pooled, 19 * MiB, pool, stream));
  cudaGraphExec_t graph = make_graph(stream, &from_graph);
  CHECK(cudaGraphLaunch(graph, stream));
  touch<<<1, 1, 0, stream>>>(managed);

  CUmemAllocationProp exportable{};
  exportable.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  exportable.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  exportable.requestedHandleTypes = by_descriptor;
  CUmemGenericAllocationHandle handle = 0, again = 0;
  CHECK(cuMemCreate(&handle, 48 * MiB, &exportable, 0));
  const CUdeviceptr mapped = map(handle);
  CHECK(cuMemRetainAllocationHandle(&again, reinterpret_cast<void*>(mapped)));
  share(words[0], plain, handle);

  CHECK(cuMemRelease(handle));
  CHECK(cuMemRelease(again));
  unmap(mapped);
  for (char* block : {ordered, pooled, from_graph}) CHECK(cudaFreeAsync(block, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaGraphExecDestroy(graph));
  CHECK(cudaDeviceGraphMemTrim(0));
  CHECK(cudaMemPoolDestroy(pool));
  CHECK(cudaFreeMipmappedArray(pyramid));
  for (cudaArray_t array : {flat, cube}) CHECK(cudaFreeArray(array));
  CHECK(cudaHostUnregister(registered.data()));
  CHECK(cudaFreeHost(pinned));
  for (char* block : {plain, small, pitched, managed}) CHECK(cudaFree(block));
}
