// A loop makes and destroys FFT plans, frees everything, and still fails in about the eighth round. The library is a
// model, not cuFFTMp: its heap is set up with the first live plan and badly torn down with the last.
//   nvcc -std=c++20 -g plan_loop_model.cu -o plan_loop_model -lcuda
//   ./plan_loop_model [ROUNDS] [reset | cured]    reset: a device reset in each round; cured: one plan stays alive
#include <cuda.h>
#include <cuda_runtime.h>
#include <err.h>

#include <charconv>
#include <cstdio>
#include <cstring>
#include <string_view>

void check(int status, const char* action) {
  if (status != 0) errx(1, "cannot %s: status %d", action, status);
}

namespace model_fft {

constexpr size_t mapped_bytes = 512 << 20;
int live_plans = 0;
CUdeviceptr heap;
CUmemGenericAllocationHandle pages;
int* transforms_done = nullptr;  // pinned, and made only once

void start_heap() {
  check(cudaSetDevice(0), "use the GPU");
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cuMemAddressReserve(&heap, size_t{16} << 40, 0, 0, 0), "reserve the heap's addresses");
  check(cuMemCreate(&pages, mapped_bytes, &properties, 0), "create the heap");
  check(cuMemMap(heap, mapped_bytes, 0, pages, 0), "map the heap");
  check(cuMemSetAccess(heap, mapped_bytes, &access, 1), "open the heap");
  if (transforms_done != nullptr) return;
  check(cudaMallocHost(&transforms_done, 1 << 20), "pin the counters");
  *transforms_done = 0;
}

// The library's fault: cuMemUnmap and cuMemAddressFree are missing.
void stop_heap() { check(cuMemRelease(pages), "release the heap"); }

void make_plan() {
  if (live_plans++ == 0) start_heap();
}

void destroy_plan() {
  if (--live_plans == 0) stop_heap();
}

void execute() {
  check(cuMemsetD8(heap, 0, mapped_bytes), "start the transform");
  check(cuCtxSynchronize(), "finish the transform");
  ++*transforms_done;
}

}  // namespace model_fft

void solve_round() {
  model_fft::make_plan();
  model_fft::execute();
  model_fft::destroy_plan();
}

int main(int argc, char** argv) {
  long rounds = 10;
  std::string_view mode;
  for (int i = 1; i < argc; ++i) {
    if (std::from_chars(argv[i], argv[i] + std::strlen(argv[i]), rounds).ec != std::errc{}) mode = argv[i];
  }
  if (mode == "cured") model_fft::make_plan();  // never destroyed, so the heap is set up once
  for (long round = 1; round <= rounds; ++round) {
    solve_round();
    if (mode == "reset") check(cudaDeviceReset(), "reset the GPU");  // takes the library's pinned counters with it
    std::printf("round %ld: %d transforms done\n", round, *model_fft::transforms_done);
    std::fflush(stdout);
  }
}
