// Small buffers share pages, and one in each page survives. A large request then fails though the bytes in use are few.
// needs: gpu
// ends: 1
// expect: out-of-memory space=device site=LARGE mentions=fragment
#include <cuda_runtime.h>
#include <err.h>

#include <vector>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  size_t available, total;
  must(cudaMemGetInfo(&available, &total));
  void* ballast;
  must(cudaMalloc(&ballast, available - (size_t{3} << 30)));
  std::vector<void*> small(4096);
  for (void*& buffer : small) must(cudaMalloc(&buffer, 512 << 10));
  for (size_t index = 0; index < small.size(); ++index) {
    if (index % 4 != 0) must(cudaFree(small[index]));
  }
  void* large;
  must(cudaMalloc(&large, size_t{2} << 30));  // site LARGE
}
