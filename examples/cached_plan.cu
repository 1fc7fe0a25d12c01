// An "in-place" 36000 x 36000 FFT plan takes a work area as large as the array, outside the pool, and stays in a
// cache. With 24 GiB free, the next plan then fails with CUFFT_INTERNAL_ERROR.
//   nvcc -std=c++20 -g cached_plan.cu -o cached_plan -lcufft
//   ./cached_plan [cured]    cured: the cache is emptied after each transform
#include <cuda_runtime.h>
#include <cufft.h>
#include <err.h>

#include <cstdio>
#include <map>
#include <string_view>

constexpr int side = 36000;
constexpr size_t image_bytes = sizeof(cufftComplex) * side * side;

using PlanCache = std::map<int, cufftHandle>;  // by direction

void check(int status, const char* action) {
  if (status != 0) errx(1, "cannot %s: status %d", action, status);
}

// Makes a larger card behave like one of 24 GiB.
void* take_ballast() {
  constexpr size_t wanted = size_t{24} << 30;
  size_t available, total;
  check(cudaMemGetInfo(&available, &total), "use the GPU");
  void* ballast = nullptr;
  if (available > wanted) check(cudaMalloc(&ballast, available - wanted), "take ballast");
  return ballast;
}

cufftHandle get_plan(PlanCache& cache, int direction) {
  auto [entry, is_new] = cache.try_emplace(direction);
  if (is_new) check(cufftPlan2d(&entry->second, side, side, CUFFT_C2C), "make a plan");
  return entry->second;
}

void drop_plans(PlanCache& cache) {
  for (const auto& [direction, plan] : cache) check(cufftDestroy(plan), "destroy a plan");
  cache.clear();
}

void transform(PlanCache& cache, cufftComplex* image, int direction) {
  check(cufftExecC2C(get_plan(cache, direction), image, image, direction), "start the transform");
  check(cudaDeviceSynchronize(), "finish the transform");
  std::printf("%s transform done\n", direction == CUFFT_FORWARD ? "forward" : "inverse");
  std::fflush(stdout);
}

int main(int argc, char** argv) {
  const bool cured = argc > 1 && std::string_view(argv[1]) == "cured";
  void* ballast = take_ballast();
  cufftComplex* image;
  check(cudaMallocAsync(&image, image_bytes, nullptr), "allocate the image");
  check(cudaMemsetAsync(image, 0, image_bytes), "clear the image");

  PlanCache cache;
  transform(cache, image, CUFFT_FORWARD);
  if (cured) drop_plans(cache);
  transform(cache, image, CUFFT_INVERSE);

  drop_plans(cache);
  check(cudaFreeAsync(image, nullptr), "free the image");
  check(cudaDeviceSynchronize(), "finish");
  check(cudaFree(ballast), "free the ballast");
}
