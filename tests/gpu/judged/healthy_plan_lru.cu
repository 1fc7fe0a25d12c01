// A service transforms batches of twelve sizes and keeps the six plans that it used last. Plans are made from one
// line for the whole run, but the cache levels off at once; it is still full at the end.
// needs: gpu
// link: -lcufft
#include <cuda_runtime.h>
#include <cufft.h>
#include <err.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <random>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

constexpr int length = 1 << 18;
constexpr int largest_batch = 12;

struct Entry {
  int batch;
  cufftHandle plan;
};

cufftHandle plan_for(std::list<Entry>& cache, int batch) {
  auto found = std::ranges::find(cache, batch, &Entry::batch);
  if (found != cache.end()) {
    cache.splice(cache.begin(), cache, found);
    return found->plan;
  }
  if (cache.size() == 6) {
    must(cufftDestroy(cache.back().plan));
    cache.pop_back();
  }
  cufftHandle plan;
  must(cufftPlan1d(&plan, length, CUFFT_C2C, batch));
  cache.push_front({batch, plan});
  return plan;
}

int main() {
  cufftComplex* signal;
  must(cudaMalloc(&signal, sizeof *signal * length * largest_batch));
  std::list<Entry> cache;
  std::minstd_rand random(7);  // NOLINT(bugprone-random-generator-seed): every run is the same
  for (int request = 0; request < 150; ++request) {
    const int batch = 1 + static_cast<int>(random() % largest_batch);
    must(cufftExecC2C(plan_for(cache, batch), signal, signal, CUFFT_FORWARD));
    must(cudaDeviceSynchronize());
    usleep(3000);
  }
}
