// A field is split into four parts, shared out over the GPUs present, but one pointer receives every allocation.
// Three parts are lost, and the last is freed four times.
//   nvcc -std=c++20 -g one_pointer.cu -o one_pointer
//   ./one_pointer [cured]    cured: a pointer for each part, allocated and freed in stream order
#include <cuda_runtime.h>
#include <err.h>

#include <cstdio>
#include <string_view>
#include <vector>

constexpr int parts = 4;
constexpr size_t part_bytes = 64 << 20;

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) errx(1, "cannot %s: %s", action, cudaGetErrorString(status));
}

void select_gpu_of(int part) {
  int gpus;
  check(cudaGetDeviceCount(&gpus), "count the GPUs");
  check(cudaSetDevice(part % gpus), "select a GPU");
}

void initialise(float* values) { check(cudaMemsetAsync(values, 0, part_bytes), "clear a part"); }

// Returns the number of frees that failed.
int solve_with_one_pointer() {
  float* field = nullptr;
  for (int part = 0; part < parts; ++part) {
    select_gpu_of(part);
    check(cudaMalloc(&field, part_bytes), "allocate a part");
    initialise(field);
  }
  int failures = 0;
  for (int part = 0; part < parts; ++part) {
    select_gpu_of(part);
    if (cudaFree(field) != cudaSuccess) ++failures;
  }
  return failures;
}

int solve_with_a_pointer_each() {
  std::vector<float*> field(parts);
  for (int part = 0; part < parts; ++part) {
    select_gpu_of(part);
    check(cudaMallocAsync(&field[part], part_bytes, nullptr), "allocate a part");
    initialise(field[part]);
  }
  int failures = 0;
  for (int part = 0; part < parts; ++part) {
    select_gpu_of(part);
    if (cudaFreeAsync(field[part], nullptr) != cudaSuccess) ++failures;
  }
  return failures;
}

int main(int argc, char** argv) {
  const bool cured = argc > 1 && std::string_view(argv[1]) == "cured";
  const int failures = cured ? solve_with_a_pointer_each() : solve_with_one_pointer();
  for (int part = 0; part < parts; ++part) {
    select_gpu_of(part);
    check(cudaDeviceSynchronize(), "finish");
  }
  std::printf("%d of %d frees failed\n", failures, parts);
  return failures == 0 ? 0 : 1;
}
