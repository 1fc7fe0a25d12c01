// cuFFT, or with MULTI_PROCESS defined cuFFTMp.
#include <cuda.h>
#include <cstdlib>
#include <cstring>

#include "stand_ins.h"

namespace {

struct Plan {
  bool is_live;
  bool allocates;
  std::size_t bytes;
  CUdeviceptr work;
};

Plan plans[256];
int plans_made;

#ifdef MULTI_PROCESS
int heap_users;
bool join_heap() {
  if (heap_users == 0 && nvshmemx_hostlib_init_attr(0, nullptr) != 0) return false;
  ++heap_users;
  return true;
}
void leave_heap() {
  if (--heap_users == 0) nvshmemx_hostlib_finalize();
}
#else
bool join_heap() { return true; }
void leave_heap() {}
#endif

bool is_mode(const char* mode) {
  const char* value = std::getenv("TEST_FFT");
  return value != nullptr && std::strcmp(value, mode) == 0;
}

int create() {
  plans[++plans_made] = {.is_live = true, .allocates = true};
  return plans_made;
}

int shape(Plan& plan, std::size_t elements) {
  plan.bytes = 8 * elements;
  if (!join_heap()) return fft_internal_error;
  if (is_mode("probing") && cuMemAlloc(&plan.work, std::size_t{1} << 40) == CUDA_SUCCESS) std::abort();
  return !plan.allocates || cuMemAlloc(&plan.work, plan.bytes) == CUDA_SUCCESS ? 0 : fft_internal_error;
}

}  // namespace

int cufftCreate(int* plan) {
  *plan = create();
  return 0;
}

int cufftSetAutoAllocation(int plan, int allocates) {
  plans[plan].allocates = allocates != 0;
  return 0;
}

int cufftMakePlan2d(int plan, int rows, int columns, int, std::size_t* work_bytes) {
  const int status = shape(plans[plan], static_cast<std::size_t>(rows) * columns);
  *work_bytes = plans[plan].bytes;
  return status;
}

int cufftPlan2d(int* plan, int rows, int columns, int) {
  *plan = create();
  return shape(plans[*plan], static_cast<std::size_t>(rows) * columns);
}

int cufftPlanMany(int* plan, int rank, const int* sides, int*, int, int, int*, int, int, int, int batch) {
  std::size_t elements = batch;
  for (int index = 0; index < rank; ++index) elements *= sides[index];
  *plan = create();
  return shape(plans[*plan], elements);
}

int cufftSetWorkArea(int, CUdeviceptr) { return 0; }

int cufftExecC2C(int, void*, void*, int) {
  return cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == CUDA_SUCCESS ? 0
                                                                                                 : fft_internal_error;
}

int cufftDestroy(int plan) {
  if (!plans[plan].is_live) return fft_invalid_plan;
  if (plans[plan].work != 0 && !is_mode("leaky")) cuMemFree(plans[plan].work);
  plans[plan] = {};
  leave_heap();
  return 0;
}

int cufftXtMalloc(int plan, CUdeviceptr** descriptor, int) {
  *descriptor = new CUdeviceptr;
  return cuMemAlloc(*descriptor, plans[plan].bytes) == CUDA_SUCCESS ? 0 : fft_internal_error;
}

int cufftXtFree(CUdeviceptr* descriptor) {
  cuMemFree(*descriptor);
  delete descriptor;
  return 0;
}

int cufftGetProperty(int part, int* value) {
  constexpr int version[] = {12, 1, 7};
  *value = version[part];
  return 0;
}
