// Runs libtallymem's own kernels on the CPU, a thread at a time.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "library/fft/parcel.h"
#include "library/fft/sweep.h"
#include "working.h"

using namespace tallymem::library;
using namespace test_driver;

namespace {

struct Launch {
  unsigned blocks, threads, shared_bytes;
  CUstream stream;
};

}  // namespace

struct CUfunc_st {
  std::string_view name;
  void (*launch)(Launch launch, const void* argument);
  std::array<std::atomic<unsigned>, devices> raised_shared_bytes;
};

namespace {

template <class Real, bool Gathers, bool HasStep>
void launch_move(Launch launch, const void* argument) {
  queue(launch.stream, [launch, move = *static_cast<const Move*>(argument)] {
    test_driver_touch(move.panel, move.count * move.lines.length * sizeof(Complex<Real>));
    std::vector<Complex<Real>> shared(Move::tile_room);
    for (unsigned block = 0; block < launch.blocks; ++block) {
      const moves::Tile<Real, Gathers, HasStep> tile(move, block, shared.data());
      for (const bool on_array : {Gathers, !Gathers}) {
        for (unsigned thread = 0; thread < launch.threads; ++thread)
          on_array ? tile.on_array(thread) : tile.on_panel(thread);
      }
    }
  });
}

template <class Argument>
void launch_items(Launch launch, const void* argument, void (*run)(const Argument&, std::int64_t)) {
  queue(launch.stream, [launch, run, copy = *static_cast<const Argument*>(argument)] {
    for (unsigned thread = 0; thread < launch.blocks * launch.threads; ++thread) run(copy, thread);
  });
}

template <class Real>
void launch_fold(Launch launch, const void* argument) {
  launch_items<Fold>(launch, argument, [](const Fold& fold, std::int64_t item) {
    if (item == 0) test_driver_touch(fold.row, (fold.half + 1) * sizeof(Complex<Real>));
    moves::fold_pair<Real>(fold, item);
  });
}

template <class Real>
void launch_parcel(Launch launch, const void* argument) {
  launch_items<Parcel>(launch, argument, [](const Parcel& parcel, std::int64_t item) {
    if (item == 0) test_driver_touch(parcel.buffer, parcel.elements() * sizeof(Complex<Real>));
    copy_of_parcel<Real>(parcel, item);
  });
}

template <class Real>
void launch_twiddles(Launch launch, const void* argument) {
  launch_items<Twiddles>(launch, argument, [](const Twiddles& twiddles, std::int64_t item) {
    if (item == 0) test_driver_touch(twiddles.start, twiddles.entries() * sizeof(Complex<Real>));
    sweeps::fill_twiddle<Real>(twiddles, item);
  });
}

template <class Real>
void launch_sweep(Launch launch, const void* argument) {
  using Tile = sweeps::Tile<Real>;
  queue(launch.stream, [launch, sweep = *static_cast<const Sweep*>(argument)] {
    if (launch.shared_bytes < sweep.shared_elements() * sizeof(Complex<Real>)) misuse("a tile lacks shared memory");
    for (const Strided& side : {sweep.from, sweep.to}) {
      const auto* const last = Tile{sweep}.place_of(sweep.lines - 1).in(side, sweep.length() - 1);
      test_driver_touch(side.start, (last + 1 - static_cast<Complex<Real>*>(side.start)) * sizeof *last);
    }
    for (unsigned block = 0; block < launch.blocks; ++block) {
      std::vector<Complex<Real>> shared(sweep.shared_elements(), {NAN, NAN});
      for (unsigned stage = 0; stage < sweep.stage_count; ++stage) {
        for (unsigned thread = 0; thread < launch.threads; ++thread)
          Tile{sweep, block, shared.data()}.run_stage(stage, thread, launch.threads);
      }
    }
  });
}

std::atomic<int> until_failure = -1;

#define ROW(name, Real, gathers, has_step) {#name, launch_move<Real, gathers, has_step>},
#define ROWS(name) \
  {"tallymem_" #name "_float", launch_##name<float>}, { "tallymem_" #name "_double", launch_##name<double> }
CUfunc_st kernels[] = {ROWS(fold), ROWS(parcel), ROWS(twiddles), ROWS(sweep), TALLYMEM_MOVE_KERNELS(ROW)};

}  // namespace

extern "C" {

/// A module is its PTX.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (is_refused()) return CUDA_ERROR_OUT_OF_MEMORY;
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const std::string entry = std::string(".entry ") + name + "(";
  if (std::strstr(reinterpret_cast<const char*>(module), entry.c_str()) == nullptr) return CUDA_ERROR_NOT_FOUND;
  for (CUfunc_st& kernel : kernels) {
    if (kernel.name == name) *function = &kernel;
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute, int shared_bytes) {
  kernel->raised_shared_bytes.at(current->device) = shared_bytes;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                        unsigned shared_bytes, CUstream stream, void** arguments, void**) {
  const unsigned most_shared_bytes = std::max(kernel->raised_shared_bytes.at(current->device).load(), 48U << 10);
  if (blocks == 0 || threads == 0 || threads > Sweep::most_threads || shared_bytes > most_shared_bytes)
    return CUDA_ERROR_INVALID_VALUE;
  if (until_failure >= 0 && until_failure.fetch_sub(1) == 0) return CUDA_ERROR_LAUNCH_FAILED;
  kernel->launch({blocks, threads, shared_bytes, stream}, arguments[0]);
  return CUDA_SUCCESS;
}

void test_driver_fail_launch(int after) { until_failure = after; }
}
