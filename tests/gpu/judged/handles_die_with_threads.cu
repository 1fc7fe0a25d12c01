// Twelve workers each make a cuBLAS handle, use it and end. Nothing destroys the handles.
// needs: gpu
// link: -lcublas
// expect: leak count=12 site=A mentions=cublasDestroy
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <err.h>

#include <thread>
#include <vector>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

void work() {
  constexpr int side = 256;
  const float one = 1;
  float* matrix;
  must(cudaMalloc(&matrix, sizeof(float) * 2 * side * side));
  cublasHandle_t handle;
  must(cublasCreate(&handle));  // site A
  must(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, matrix, side, matrix, side, &one,
                   matrix + size_t{side} * side, side));
  must(cudaFree(matrix));
}

int main() {
  std::vector<std::thread> workers;
  while (workers.size() < 12) workers.emplace_back(work);
  for (std::thread& worker : workers) worker.join();
}
