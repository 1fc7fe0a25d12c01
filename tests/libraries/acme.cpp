#include <cuda.h>
#include "stand_ins.h"

int acme_solve() {
  CUdeviceptr scratch = 0;
  return cuMemAlloc(&scratch, 4 << 20) == CUDA_SUCCESS ? 0 : 1;
}
