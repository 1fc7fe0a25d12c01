// What calls cost on the test driver, where the recorder's share is not lost in a real driver's variation.
#include "../tests/programs/program.h"
#include "deep.h"

namespace {

void launches(benchmark::State& state) {
  use_device();
  run_deep(state, [] { return launch() == CUDA_SUCCESS; });
}

void malloc_pair(benchmark::State& state) {
  use_device();
  const CUdeviceptr neighbour = allocate(4096);
  run_deep(state, [] { return cuMemFree_v2(allocate(4096)) == CUDA_SUCCESS; });
  OK(cuMemFree_v2(neighbour));
}

BENCHMARK(launches)->Name("launch")->Iterations(2'000'000);
BENCHMARK(malloc_pair)->Iterations(100'000);

}  // namespace

BENCHMARK_MAIN();
