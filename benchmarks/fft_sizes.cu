// The FFT within 64 MiB beside cuFFT with all the workspace that it wants, and beside one copy of the array, on a GPU
// with 45 GiB free. The three take turns, each on fresh noise, and each time is the median of the turns.
#include <benchmark/benchmark.h>
#include <cuda_runtime.h>
#include <cufftXt.h>
#include <device_launch_parameters.h>

#include <algorithm>
#include <chrono>
#include <tallymem/tallymem.hpp>

namespace {

using tallymem::fft_kind;
using tallymem::MiB;
constexpr unsigned blocks = 4096, threads = 256;

template <class Real>
__global__ void fill(Real* data, std::size_t count) {
  for (std::size_t at = blockIdx.x * threads + threadIdx.x; at < count; at += std::size_t{blocks} * threads)
    data[at] = static_cast<Real>(at * 0x9e3779b97f4a7c15 >> 40) / (1 << 23) - 1;
}

void check(int status) {
  if (status != 0) throw std::runtime_error("CUDA or cuFFT returned " + std::to_string(status));
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void fft(benchmark::State& state, std::vector<long long> shape, fft_kind kind) try {
  constexpr cufftType types[] = {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D};
  const int sign = kind == fft_kind::c2r || kind == fft_kind::z2d ? CUFFT_INVERSE : CUFFT_FORWARD;
  const tallymem::fft ours(shape, kind, {64 * MiB});
  const tallymem::stream on = tallymem::stream::borrow(nullptr);
  tallymem::buffer<char> array(ours.data_bytes(), on);
  tallymem::buffer<char> other(ours.data_bytes(), on);
  void* const data = array.data().get();
  cufftHandle theirs = 0;
  std::size_t workspace = 0;
  check(cufftCreate(&theirs));
  check(cufftMakePlanMany64(theirs, static_cast<int>(shape.size()), shape.data(), nullptr, 1, 0, nullptr, 1, 0,
                            types[static_cast<int>(kind)], 1, &workspace));

  const auto milliseconds = [&](const auto& work) {
    kind >= fft_kind::z2z ? fill<<<blocks, threads>>>(static_cast<double*>(data), array.size() / sizeof(double))
                          : fill<<<blocks, threads>>>(static_cast<float*>(data), array.size() / sizeof(float));
    check(cudaDeviceSynchronize());
    const auto start = std::chrono::steady_clock::now();
    work();
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  std::vector<double> copies, by_cufft, by_us;
  for (auto _ : state) {
    copies.push_back(
        milliseconds([&] { check(cudaMemcpy(other.data().get(), data, array.size(), cudaMemcpyDefault)); }));
    by_cufft.push_back(milliseconds([&] { check(cufftXtExec(theirs, data, data, sign)); }));
    by_us.push_back(milliseconds([&] { sign == CUFFT_FORWARD ? ours.forward(array) : ours.inverse(array); }));
    state.SetIterationTime(by_us.back() / 1000);
  }
  cufftDestroy(theirs);
  state.counters = {{"copy_ms", median(copies)},
                    {"cufft_ms", median(by_cufft)},
                    {"cufft_MiB", static_cast<double>(workspace) / MiB},
                    {"ours_ms", median(by_us)},
                    {"ours_MiB", static_cast<double>(ours.workspace_bytes()) / MiB},
                    {"ratio", median(by_us) / median(by_cufft)}};
  array.reset();
  other.reset();
  on.device().release_idle();
} catch (const std::exception& error) {
  state.SkipWithError(error.what());
}

#define SIZE(name, kind, ...)                                                       \
  BENCHMARK_CAPTURE(fft, name, std::vector<long long>{__VA_ARGS__}, fft_kind::kind) \
      ->UseManualTime()                                                             \
      ->Iterations(11)                                                              \
      ->Unit(benchmark::kMillisecond)
SIZE(8192, c2c, 8192, 8192);
SIZE(16384, c2c, 16384, 16384);
SIZE(20000, c2c, 20000, 20000);
SIZE(30011, c2c, 30011, 30011);
SIZE(32768, c2c, 32768, 32768);
SIZE(36000, c2c, 36000, 36000);
SIZE(cube_1024, c2c, 1024, 1024, 1024);
SIZE(real_36000, r2c, 36000, 36000);
SIZE(real_inverse_32768, c2r, 32768, 32768);
SIZE(double_20000, z2z, 20000, 20000);
SIZE(27783_by_15015, c2c, 27783, 15015);
// These took no part in the tuning.
SIZE(17408, c2c, 17408, 17408);
SIZE(cube_1000_real, r2c, 1000, 1000, 1000);
SIZE(line_of_2_to_28, c2c, 1 << 28);

}  // namespace

BENCHMARK_MAIN();
