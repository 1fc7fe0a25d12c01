// A cache of decoded volumes uses whatever the card has. When a request fails it drops its oldest volume and asks
// again, so the failures are a note, not a problem.
// needs: gpu
// expect: out-of-memory space=device site=REQUEST
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

#include <deque>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

void* admit(std::deque<void*>& cache, size_t bytes) {
  for (;;) {
    void* volume;
    const cudaError_t status = cudaMalloc(&volume, bytes);  // site REQUEST
    if (status == cudaSuccess) return cache.emplace_back(volume);
    if (cudaGetLastError() != cudaErrorMemoryAllocation || cache.empty()) must(status);
    must(cudaFree(cache.front()));
    cache.pop_front();
  }
}

int main() {
  size_t available, total;
  must(cudaMemGetInfo(&available, &total));
  const size_t bytes = available / 13 * 2;  // six fit, with room to spare
  std::deque<void*> cache;
  for (int request = 0; request < 30; ++request) {
    admit(cache, bytes);
    for (void* volume : cache) must(cudaMemset(volume, request, 64 << 20));
    must(cudaDeviceSynchronize());
    usleep(10000);
  }
  for (void* volume : cache) must(cudaFree(volume));
}
