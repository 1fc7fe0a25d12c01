// What calls cost on a real GPU. overhead.py runs this alone and under each tool.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "deep.h"

namespace {

__global__ void nothing() {}

void malloc_pair(benchmark::State& state) {
  // With a neighbour in its page, the pair never enters the kernel: the cheapest case, where overhead shows most.
  void* neighbour = nullptr;
  cudaMalloc(&neighbour, 4096);
  run_deep(state, [] {
    void* block = nullptr;
    return cudaMalloc(&block, 4096) == cudaSuccess && cudaFree(block) == cudaSuccess;
  });
  cudaFree(neighbour);
}

void async_pair(benchmark::State& state) {
  cudaStream_t stream = nullptr;
  void* neighbour = nullptr;
  cudaStreamCreate(&stream);
  cudaMallocAsync(&neighbour, 4096, stream);
  run_deep(state, [stream] {
    void* block = nullptr;
    return cudaMallocAsync(&block, 4096, stream) == cudaSuccess && cudaFreeAsync(block, stream) == cudaSuccess;
  });
  cudaFreeAsync(neighbour, stream);
  cudaStreamDestroy(stream);
}

/// Each call enters the kernel, and so is measured against the driver's figure.
void large_pair(benchmark::State& state) {
  run_deep(state, [] {
    void* block = nullptr;
    return cudaMalloc(&block, 64 << 20) == cudaSuccess && cudaFree(block) == cudaSuccess;
  });
}

void launch(benchmark::State& state) {
  nothing<<<1, 1>>>();
  run_deep(state, [] {
    nothing<<<1, 1>>>();
    return true;
  });
  cudaDeviceSynchronize();
}

/// A hooked call of a library, with its launch.
void blas_call(benchmark::State& state) {
  cublasHandle_t handle = nullptr;
  float* vector = nullptr;
  const float factor = 2;
  cublasCreate(&handle);
  cudaMalloc(&vector, sizeof *vector);
  const auto scale = [&] { return cublasSscal(handle, 1, &factor, vector, 1) == CUBLAS_STATUS_SUCCESS; };
  scale();
  run_deep(state, scale);
  cudaFree(vector);
  cublasDestroy(handle);
}

BENCHMARK(malloc_pair)->Iterations(20'000);
BENCHMARK(async_pair)->Iterations(20'000);
BENCHMARK(large_pair)->Iterations(50);
BENCHMARK(launch)->Iterations(2'000);
BENCHMARK(blas_call)->Iterations(2'000);

}  // namespace

BENCHMARK_MAIN();
