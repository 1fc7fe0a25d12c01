// Every job makes an NCCL communicator, which allocates on threads of its own too, and none is destroyed.
// needs: gpu
// link: -lnccl
// expect: leak space=device count=8 bytes>=256MiB site=JOB mentions=ncclCommDestroy
#include <cuda_runtime.h>
#include <err.h>
#include <nccl.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

__global__ void work(float* sum) { *sum += 1; }

int main() {
  float* sum;
  must(cudaMalloc(&sum, sizeof *sum));
  for (int job = 0; job < 8; ++job) {
    ncclUniqueId id;
    ncclComm_t communicator;
    must(ncclGetUniqueId(&id));
    must(ncclCommInitRank(&communicator, 1, id, 0));  // site JOB
    work<<<1, 1>>>(sum);
    must(ncclAllReduce(sum, sum, 1, ncclFloat, ncclSum, communicator, nullptr));
    must(cudaDeviceSynchronize());
  }
}
