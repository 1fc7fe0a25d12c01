// An elastic job makes its communicator anew for each of four epochs, reduces with it and destroys it.
// needs: gpu
// link: -lnccl
// env: NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
#include <cuda_runtime.h>
#include <err.h>
#include <nccl.h>
#include <unistd.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

int main() {
  constexpr size_t count = 1 << 20;
  float *gradients, *sums;
  must(cudaMalloc(&gradients, count * sizeof *gradients));
  must(cudaMalloc(&sums, count * sizeof *sums));
  cudaStream_t stream;
  must(cudaStreamCreate(&stream));
  for (int epoch = 0; epoch < 4; ++epoch) {
    const int device = 0;
    ncclComm_t communicator;
    must(ncclCommInitAll(&communicator, 1, &device));
    for (int step = 0; step < 30; ++step) {
      must(ncclAllReduce(gradients, sums, count, ncclFloat, ncclSum, communicator, stream));
      must(cudaStreamSynchronize(stream));
      usleep(2000);
    }
    must(ncclCommDestroy(communicator));
  }
  must(cudaStreamDestroy(stream));
  must(cudaFree(sums));
  must(cudaFree(gradients));
}
