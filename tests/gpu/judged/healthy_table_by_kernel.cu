// Each level's pointer goes through one variable into a table on the device, written by a kernel, and is kept to the
// end. needs: gpu
#include <cuda_runtime.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

__global__ void enter(float** table, int level, float* grid) { table[level] = grid; }
__global__ void cycle(float** table, int level) { *table[level] += 1; }

int main() {
  constexpr int levels = 5;
  float** table;
  must(cudaMalloc(&table, levels * sizeof *table));
  float* grid;
  for (int level = 0; level < levels; ++level) {
    must(cudaMalloc(&grid, size_t{64} << 20 >> level));
    enter<<<1, 1>>>(table, level, grid);
  }
  for (int step = 0; step < 500; ++step) cycle<<<1, 1>>>(table, step % levels);
  must(cudaDeviceSynchronize());
}
