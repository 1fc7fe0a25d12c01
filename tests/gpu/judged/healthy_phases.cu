// Meshing, assembly and solving each take more memory than the phase before, work on it, and give it all back.
// needs: gpu
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

#include <vector>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

void sweep(const std::vector<void*>& blocks, size_t bytes, int times) {
  for (int i = 0; i < times; ++i) {
    for (void* block : blocks) must(cudaMemsetAsync(block, i, bytes));
    must(cudaDeviceSynchronize());
    usleep(5000);
  }
}

void mesh() {
  std::vector<void*> patches(24);
  for (void*& patch : patches) must(cudaMalloc(&patch, 4 << 20));
  sweep(patches, 4 << 20, 50);
  for (void* patch : patches) must(cudaFree(patch));
}

void assemble() {
  std::vector<void*> rows(8);
  for (void*& row : rows) must(cudaMallocAsync(&row, 32 << 20, nullptr));
  sweep(rows, 32 << 20, 60);
  for (void* row : rows) must(cudaFreeAsync(row, nullptr));
  must(cudaDeviceSynchronize());
}

void solve() {
  std::vector<void*> basis(5);
  for (void*& column : basis) must(cudaMalloc(&column, 128 << 20));
  void* result;
  must(cudaMallocHost(&result, 16 << 20));
  sweep(basis, 128 << 20, 80);
  must(cudaMemcpy(result, basis.front(), 16 << 20, cudaMemcpyDeviceToHost));
  must(cudaFreeHost(result));
  for (void* column : basis) must(cudaFree(column));
}

int main() {
  mesh();
  assemble();
  solve();
}
