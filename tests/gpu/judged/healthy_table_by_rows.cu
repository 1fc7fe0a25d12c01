// Each tile's pointer goes through one variable into a column of a table on the device, by a copy of rows. At the end
// the table is read back and some are freed through it.
// needs: gpu
// reject: leak
#include <cuda_runtime.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  constexpr int tiles = 6;
  char* table;
  size_t pitch;
  must(cudaMallocPitch(&table, &pitch, sizeof(float*), tiles));
  float* tile;
  for (int row = 0; row < tiles; ++row) {
    must(cudaMalloc(&tile, 32 << 20));
    must(cudaMemcpy2D(table + row * pitch, pitch, &tile, sizeof tile, sizeof tile, 1, cudaMemcpyHostToDevice));
  }
  for (int row = 4; row < tiles; ++row) {
    must(cudaMemcpy(&tile, table + row * pitch, sizeof tile, cudaMemcpyDeviceToHost));
    must(cudaFree(tile));
  }
}
