// One buffer is kept for each of forty sizes of message. Long messages are rare, so the cache fills quickly at first
// and then ever more slowly. Nothing is freed.
// needs: gpu
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

void* buffer_of(std::map<size_t, void*>& cache, size_t bytes) {
  void*& buffer = cache[bytes];
  if (buffer == nullptr) must(cudaMalloc(&buffer, bytes));
  return buffer;
}

int main() {
  std::map<size_t, void*> cache;
  std::minstd_rand random(11);  // NOLINT(bugprone-random-generator-seed): every run is the same
  for (int message = 0; message < 1500; ++message) {
    const size_t first = random() % 40, second = random() % 40;
    const size_t bytes = (2 << 20) + (std::min(first, second) << 16);
    must(cudaMemset(buffer_of(cache, bytes), 0, bytes));
    must(cudaDeviceSynchronize());
    usleep(600);
  }
}
