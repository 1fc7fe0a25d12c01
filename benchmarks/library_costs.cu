// libtallymem beside the bare calls, on a GPU.
#include <benchmark/benchmark.h>
#include <cuda_runtime.h>

#include <tallymem/cublas.hpp>
#include <tallymem/tallymem.hpp>

namespace {

void bare_async_pair(benchmark::State& state) {
  const tallymem::stream on;
  const tallymem::fft cached({64}, tallymem::fft_kind::c2c);
  cudaStream_t native = on.native();
  for (auto _ : state) {
    void* memory = nullptr;
    if (cudaMallocAsync(&memory, 4096, native) != cudaSuccess) state.SkipWithError("cudaMallocAsync failed");
    cudaFreeAsync(memory, native);
  }
}
BENCHMARK(bare_async_pair);

/// With a budget and a cached object, the pool is also asked now and then what it has taken.
void buffers_life(benchmark::State& state, std::size_t budget) {
  const tallymem::stream on;
  on.device().set_budget(budget);
  const tallymem::fft cached({64}, tallymem::fft_kind::c2c);
  for (auto _ : state) tallymem::buffer<char>(4096, on);
  on.device().set_budget(tallymem::unlimited);
}
BENCHMARK_CAPTURE(buffers_life, no_budget, tallymem::unlimited);
BENCHMARK_CAPTURE(buffers_life, budget, tallymem::GiB);

void plan_from_the_cache(benchmark::State& state) {
  for (std::int64_t rows = 16; rows > 0; --rows) tallymem::fft({rows, 64}, tallymem::fft_kind::c2c);
  for (auto _ : state) tallymem::fft({8, 64}, tallymem::fft_kind::c2c);
}
BENCHMARK(plan_from_the_cache);

void handle_from_the_cache(benchmark::State& state) {
  static_cast<void>(tallymem::cublas());
  for (auto _ : state) static_cast<void>(tallymem::cublas());
}
BENCHMARK(handle_from_the_cache);

}  // namespace

BENCHMARK_MAIN();
