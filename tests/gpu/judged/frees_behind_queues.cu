// Each of eight streams gets a large scratch block, long work and a free, all queued at once. No block is free in time
// for the next stream, so the pool grows to hold all eight.
// needs: gpu
// expect: backlog space=device bytes>=20GiB site=SCRATCH
// reject: leak|growth
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  cudaStream_t streams[8];
  for (cudaStream_t& stream : streams) must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (cudaStream_t stream : streams) {
    void* scratch;
    must(cudaMallocAsync(&scratch, size_t{4} << 30, stream));  // site SCRATCH
    must(cudaLaunchHostFunc(stream, [](void*) { usleep(400'000); }, nullptr));
    must(cudaFreeAsync(scratch, stream));
  }
  must(cudaDeviceSynchronize());
}
