// Two ranks on one GPU may print the same device address, and each then crashes at its address inside libcuda. The
// ranks share nothing: a launch was given a device pointer where it wants the address of that pointer.
//   nvcc -std=c++20 -g same_address.cu -o same_address -lcuda
//   mpirun -n 2 ./same_address [cured]    cured: the launch is given the pointer's address
#include <cuda.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <err.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

constexpr unsigned cells = 100 << 20;
constexpr unsigned block = 256;

__global__ void fill(float* field) { field[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

void check(int status, const char* action) {
  if (status != 0) errx(1, "cannot %s: status %d", action, status);
}

float* allocate_field() {
  float* field;
  check(cudaMalloc(&field, cells * sizeof *field), "allocate the field");
  return field;
}

void announce(const float* field) {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  std::printf("rank %s: the field is at %p\n", rank != nullptr ? rank : "0", static_cast<const void*>(field));
  std::fflush(stdout);
  sleep(1);  // stands for a barrier: the launcher ends every rank soon after one crashes
}

// The driver copies the kernel's argument from `argument`, on the CPU.
void launch_fill(void* argument) {
  cudaFunction_t kernel;
  check(cudaGetFuncBySymbol(&kernel, reinterpret_cast<void*>(fill)), "find the kernel");
  check(cuLaunchKernel(kernel, cells / block, 1, 1, block, 1, 1, 0, nullptr, &argument, nullptr), "launch the kernel");
  check(cudaDeviceSynchronize(), "fill the field");
}

int main(int argc, char** argv) {
  const bool cured = argc > 1 && std::string_view(argv[1]) == "cured";
  float* field = allocate_field();
  announce(field);
  if (cured) {
    launch_fill(&field);
  } else {
    launch_fill(field);
  }
  check(cudaFree(field), "free the field");
}
