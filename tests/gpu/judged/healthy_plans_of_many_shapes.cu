// A survey makes, runs and destroys plans of a hundred shapes, one after another.
// needs: gpu
// link: -lcufft
#include <cuda_runtime.h>
#include <cufft.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  cufftComplex* signal;
  must(cudaMalloc(&signal, 256 << 20));
  for (int shape = 1; shape <= 100; ++shape) {
    cufftHandle plan;
    must(cufftPlan1d(&plan, 1000 * shape + shape % 7, CUFFT_C2C, 16));
    must(cufftExecC2C(plan, signal, signal, CUFFT_FORWARD));
    must(cufftDestroy(plan));
  }
  must(cudaFree(signal));
}
