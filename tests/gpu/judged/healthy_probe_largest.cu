// A search wants the largest table that fits, so it asks for far too much and comes down until a request succeeds.
// The failures are a note, not a problem.
// needs: gpu
// expect: out-of-memory space=device site=PROBE
#include <cuda_runtime.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  size_t available, total;
  must(cudaMemGetInfo(&available, &total));
  size_t bytes = 3 * total;
  void* table;
  for (;; bytes -= bytes / 4) {
    const cudaError_t status = cudaMalloc(&table, bytes);  // site PROBE
    if (status == cudaSuccess) break;
    if (cudaGetLastError() != cudaErrorMemoryAllocation || bytes < (1 << 20)) must(status);
  }
  for (int pass = 0; pass < 10; ++pass) must(cudaMemset(table, pass, bytes));
  must(cudaDeviceSynchronize());
  must(cudaFree(table));
}
