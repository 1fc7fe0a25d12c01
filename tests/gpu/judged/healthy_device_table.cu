// The rows of a ragged array are allocated through one variable, and each address is copied to a table on the device.
// The host keeps no other copy. Kernels reach the rows through the table until the end, and none is freed.
// needs: gpu
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <err.h>
#include <unistd.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

__global__ void relax(float* const* table, float value) { table[blockIdx.x][threadIdx.x] = value; }

int main() {
  constexpr int rows = 16;
  float** table;
  must(cudaMalloc(&table, rows * sizeof *table));
  float* row = nullptr;
  for (size_t i = 0; i < rows; ++i) {
    must(cudaMalloc(&row, (i + 1) << 21));
    must(cudaMemcpy(table + i, &row, sizeof row, cudaMemcpyHostToDevice));
  }
  for (int step = 0; step < 150; ++step) {
    relax<<<rows, 256>>>(table, static_cast<float>(step));
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
    usleep(4000);
  }
}
