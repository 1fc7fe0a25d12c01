// cuFFT is linked into the program, where its calls cannot be hooked, and a plan is left in every step.
// needs: gpu
// link: -lcufft_static -lculibos
// expect: leak space=device bytes>=400MiB site=PLAN mentions=cuFFT
#include <cuda_runtime.h>
#include <cufft.h>
#include <err.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  constexpr int length = 1 << 20;
  cufftComplex* signal;
  must(cudaMalloc(&signal, length * sizeof *signal));
  for (int step = 0; step < 60; ++step) {
    cufftHandle plan;
    must(cufftPlan1d(&plan, length, CUFFT_C2C, 1));  // site PLAN
    must(cufftExecC2C(plan, signal, signal, CUFFT_FORWARD));
  }
  must(cudaDeviceSynchronize());
}
