// A network makes each layer's output on first use, its momentum in the second step and a buffer for validation in
// the tenth. From then on memory is flat, and everything is left to the end of the process.
// needs: gpu
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <err.h>
#include <unistd.h>

#include <array>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

struct Lazy {
  float* data = nullptr;

  float* get() {
    if (data == nullptr) must(cudaMalloc(&data, 8 << 20));
    return data;
  }
};

__global__ void forward(float* out, float value) { out[threadIdx.x] = value; }

int main() {
  std::array<Lazy, 12> outputs, momenta;
  Lazy validation;
  for (int step = 1; step <= 250; ++step) {
    for (Lazy& output : outputs) forward<<<1, 256>>>(output.get(), 1);
    if (step >= 2) {
      for (Lazy& momentum : momenta) forward<<<1, 256>>>(momentum.get(), 0.9F);
    }
    if (step % 10 == 0) forward<<<1, 256>>>(validation.get(), 0);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
    usleep(4000);
  }
}
