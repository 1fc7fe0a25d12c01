// One variable receives every allocation, and each address is copied into a vector or an object on the heap before
// the next. Nothing is lost: all the buffers are used until the end, though none is freed.
// needs: gpu
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <err.h>
#include <unistd.h>

#include <memory>
#include <vector>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

struct Species {
  explicit Species(float* density) : density(density) {}
  float* density;
};

__global__ void advance(float* field) { field[threadIdx.x] += 1; }

int main() {
  std::vector<float*> levels;
  std::vector<std::unique_ptr<Species>> mixture;
  float* fresh = nullptr;
  for (int level = 0; level < 6; ++level) {
    must(cudaMalloc(&fresh, 16 << 20));
    must(cudaMemset(fresh, 0, 16 << 20));
    levels.push_back(fresh);
  }
  for (int species = 0; species < 5; ++species) {
    must(cudaMalloc(&fresh, 8 << 20));
    mixture.push_back(std::make_unique<Species>(fresh));
  }
  for (int step = 0; step < 150; ++step) {
    for (float* level : levels) advance<<<1, 128>>>(level);
    for (const auto& species : mixture) advance<<<1, 128>>>(species->density);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
    usleep(4000);
  }
}
