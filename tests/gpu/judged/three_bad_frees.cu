// Clean-up code frees one buffer through two names, another through a cursor that has moved, and pinned memory with
// the call for device memory. It ignores the errors, and the last two buffers are then freed properly.
// needs: gpu
// expect: bad-free count=1 site=TWICE
// expect: bad-free count=1 site=INTERIOR
// expect: bad-free count=1 site=PINNED mentions=FreeHost
// reject: leak
#include <cuda_runtime.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  constexpr size_t bytes = 8 << 20;
  char *input, *output, *staging;
  must(cudaMalloc(&input, bytes));
  must(cudaMalloc(&output, bytes));
  must(cudaMallocHost(&staging, bytes));
  char* current = input;
  char* cursor = output + bytes / 2;
  must(cudaMemset(current, 1, bytes));
  must(cudaMemcpy(cursor, current, bytes / 2, cudaMemcpyDeviceToDevice));
  must(cudaMemcpy(staging, cursor, bytes / 2, cudaMemcpyDeviceToHost));

  must(cudaFree(input));
  cudaFree(current);                              // site TWICE
  const cudaError_t interior = cudaFree(cursor);  // site INTERIOR
  const cudaError_t pinned = cudaFree(staging);   // site PINNED
  if (interior != cudaSuccess) must(cudaFree(output));
  if (pinned != cudaSuccess) must(cudaFreeHost(staging));
}
