// One handle of each of six libraries is made at the start, used in every step and left to the end of the process.
// needs: gpu
// link: -lcublas -lcublasLt -lcusolver -lcusparse -lcurand -lcudnn
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <err.h>
#include <unistd.h>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

template <class Handle, class Status, class... Parameters, class... Arguments>
Handle make(Status (*create)(Handle*, Parameters...), Arguments... arguments) {
  Handle handle;
  must(create(&handle, arguments...));
  return handle;
}

int main() {
  constexpr int n = 256;
  constexpr size_t cells = size_t{n} * n;
  const float one = 1, zero = 0;
  float *a = make(cudaMalloc<float>, cells * sizeof(float)), *b = make(cudaMalloc<float>, cells * sizeof(float));
  int* integers = make(cudaMalloc<int>, (n + 1) * sizeof(int));
  auto blas = make(cublasCreate);
  auto lt = make(cublasLtCreate);
  auto product = make(cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  auto square = make(cublasLtMatrixLayoutCreate, CUDA_R_32F, n, n, n);
  auto solver = make(cusolverDnCreate);
  auto sparse = make(cusparseCreate);
  auto general = make(cusparseCreateMatDescr);
  auto random = make(curandCreateGenerator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  auto dnn = make(cudnnCreate);
  auto tensor = make(cudnnCreateTensorDescriptor);
  must(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, n, 1, 1));
  int work_size, nonzeros;
  must(cusolverDnSgetrf_bufferSize(solver, n, n, b, n, &work_size));
  float* work = make(cudaMalloc<float>, work_size * sizeof(float));
  for (int step = 0; step < 100; ++step) {
    must(curandGenerateUniform(random, a, cells));
    must(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, a, n, a, n, &zero, b, n));
    must(cublasLtMatmul(lt, product, &one, a, square, a, square, &one, b, square, b, square, nullptr, nullptr, 0, {}));
    must(cusolverDnSgetrf(solver, n, n, b, n, work, integers, integers + n));
    must(cusparseSnnz(sparse, CUSPARSE_DIRECTION_ROW, n, n, general, b, n, integers, &nonzeros));
    must(cudnnSoftmaxForward(dnn, CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_MODE_INSTANCE, &one, tensor, a, &zero, tensor, b));
    must(cudaDeviceSynchronize());
    usleep(4000);
  }
}
