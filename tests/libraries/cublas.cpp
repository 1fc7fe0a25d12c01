#include <cuda.h>
#include <cstdio>
#include <initializer_list>

#include "stand_ins.h"

int cublasCreate_v2(CUdeviceptr** handle) {
  constexpr int alloc_failed = 3;
  *handle = new CUdeviceptr;
  return cuMemAlloc(*handle, 8 << 20) == CUDA_SUCCESS ? 0 : alloc_failed;
}

int cublasDestroy_v2(CUdeviceptr* handle) {
  cuMemFree(*handle);
  delete handle;
  return 0;
}

int destroy_blas_unseen(CUdeviceptr* handle) { return cublasDestroy_v2(handle); }

int cublasGetProperty(int part, int* value) {
  constexpr int version[] = {13, 2, 5};
  *value = version[part];
  return 0;
}

int cublasManyArguments(CUdeviceptr* handle, long i1, long i2, long i3, long i4, long i5, long i6, long i7, long i8,
                        long i9, long i10, double f1, double f2, double f3, double f4, double f5, double f6, double f7,
                        double f8, double f9, float f10, long i11, long i12, long i13, long i14, long i15, long i16,
                        long i17, long i18, long i19, long i20, long i21, int i22) {
  for (const long value :
       {i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13, i14, i15, i16, i17, i18, i19, i20, i21, long{i22}})
    std::printf("%ld ", value);
  for (const double value : {f1, f2, f3, f4, f5, f6, f7, f8, f9, double{f10}}) std::printf("%g ", value);
  return *handle != 0 ? 0 : 1;
}
