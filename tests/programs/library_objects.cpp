// Programs that make libraries' objects, and misuse them.
#include <dlfcn.h>
#include <unistd.h>

#include "../libraries/stand_ins.h"
#include "program.h"

namespace {

constexpr int steps = 40;
constexpr const char* nccl = "libnccl.so.1";

template <class... Arguments>
int call(const char* library, const char* function, Arguments... arguments) {
  void* found = dlsym(dlopen(library, RTLD_NOW), function);
  EXPECT(found != nullptr);
  return reinterpret_cast<int (*)(Arguments...)>(found)(arguments...);
}

void transform(int plan) { EXPECT(cufftExecC2C(plan, nullptr, nullptr, 1) == 0); }

void work_for_a_while() {
  for (int step = 0; step < 12; ++step) {
    OK(launch());
    usleep(100'000);
  }
}

void batched_plans() {
  for (int step = 0; step < steps; ++step) {
    const int sides[] = {256, 512};
    int plan = 0;
    EXPECT(cufftPlanMany(&plan, 2, sides, nullptr, 1, 0, nullptr, 1, 0, fft_r2c, 4) == 0);  // BATCHED
    transform(plan);
  }
}

void destroyed_plans() {
  for (int step = 0; step < steps; ++step) {
    int plan = 0;
    EXPECT(cufftPlan2d(&plan, 1024, 1024, fft_c2c) == 0);  // DESTROYED
    transform(plan);
    EXPECT(cufftDestroy(plan) == 0);
  }
}

void idle_plan() {
  int plan = 0;
  EXPECT(cufftPlan2d(&plan, 16384, 16384, fft_c2c) == 0);  // IDLE
  transform(plan);
  EXPECT(cufftExecC2C(plan, nullptr, nullptr, -1) == 0);  // LAST USE
  work_for_a_while();
  EXPECT(cufftDestroy(plan) == 0);
}

void lent_work_area() {
  int plan = 0;
  std::size_t bytes = 0;
  CUdeviceptr area = 0;
  EXPECT(cufftCreate(&plan) == 0 && cufftSetAutoAllocation(plan, 0) == 0);
  EXPECT(cufftMakePlan2d(plan, 16384, 16384, fft_c2c, &bytes) == 0);  // BORROWER
  OK(cuMemAlloc_v2(&area, bytes));                                    // WORK AREA
  EXPECT(cufftSetWorkArea(plan, area) == 0);
  transform(plan);
  work_for_a_while();
  EXPECT(cufftDestroy(plan) == 0);
  OK(cuMemFree_v2(area));
}

void descriptors() {
  int plan = 0;
  EXPECT(cufftPlan2d(&plan, 1024, 1024, fft_c2c) == 0);
  for (int step = 0; step < steps; ++step) {
    CUdeviceptr* descriptor = nullptr;
    EXPECT(cufftXtMalloc(plan, &descriptor, 0) == 0);  // DESCRIPTOR
    transform(plan);
    if (step == 0) EXPECT(cufftXtFree(descriptor) == 0);
  }
  EXPECT(cufftDestroy(plan) == 0);
}

void cached_plan() {
  int cached = 0;
  int next = 0;
  EXPECT(cufftPlan2d(&cached, 32768, 32768, fft_c2c) == 0);  // CACHED
  transform(cached);
  OK(launch());
  EXPECT(cufftPlan2d(&next, 32768, 36864, fft_c2c) == fft_internal_error);  // REFUSED
  std::exit(1);
}

void destroyed_twice() {
  int plan = 0;
  EXPECT(cufftPlan2d(&plan, 1024, 1024, fft_c2c) == 0);
  EXPECT(cufftDestroy(plan) == 0);
  EXPECT(cufftDestroy(plan) == fft_invalid_plan);  // AGAIN
}

void handles() {
  for (int step = 0; step < steps; ++step) {
    CUdeviceptr* handle = nullptr;
    EXPECT(cublasCreate_v2(&handle) == 0);  // HANDLE
    OK(launch());
  }
}

void unlisted() {
  for (int step = 0; step < steps; ++step) {
    EXPECT(acme_solve() == 0);  // UNLISTED
    OK(launch());
  }
}

void many_arguments() {
  CUdeviceptr* handle = nullptr;
  EXPECT(cublasCreate_v2(&handle) == 0);
  // The first use of an object is recorded, and later ones may take a shorter way.
  for (int call = 0; call < 3; ++call) {
    EXPECT(cublasManyArguments(handle, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5F,
                               11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22) == 0);
  }
  EXPECT(cublasDestroy_v2(handle) == 0);
}

void destroyed_unseen() {
  for (int step = 0; step < steps; ++step) {
    CUdeviceptr* handle = nullptr;
    EXPECT(cublasCreate_v2(&handle) == 0);
    OK(launch());
    EXPECT(destroy_blas_unseen(handle) == 0);
  }
}

void used_through_lt() {
  CUdeviceptr* handle = nullptr;
  EXPECT(cublasCreate_v2(&handle) == 0);
  EXPECT(call("libcublasLt.so.1", "cublasLtMatmul", handle) == 0);
  EXPECT(cublasDestroy_v2(handle) == 0);
}

void peer_died() {
  int stored_after_its_call = 0;
  EXPECT(call(nccl, "ncclCommAbort", &stored_after_its_call) != 0);
}

void wrapped_destruction() {
  for (int step = 0; step < steps; ++step) {
    void* communicator = nullptr;
    EXPECT(call(nccl, "ncclCommInitRank", &communicator, 1) == 0);
    OK(launch());
    EXPECT(call(nccl, "pncclCommDestroy", communicator) == 0);
  }
}

void left_out() {
  void* part = nullptr;
  EXPECT(call("libmpi.so.40", "MPI_Comm_split", nullptr, 0, 0, &part) == 0);
}

void blameless_releases() {
  EXPECT(cuMemPoolDestroy(nullptr) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuMemRelease(0) == CUDA_ERROR_INVALID_VALUE);
  const CUdeviceptr live = allocate(MiB);
  test_driver_break();
  EXPECT(cuMemFree_v2(live) == CUDA_ERROR_UNKNOWN);
}

}  // namespace

int main(int count, char** words) {
  use_device();
  return run_named({{"batched_plans", batched_plans},
                    {"destroyed_plans", destroyed_plans},
                    {"idle_plan", idle_plan},
                    {"lent_work_area", lent_work_area},
                    {"descriptors", descriptors},
                    {"cached_plan", cached_plan},
                    {"destroyed_twice", destroyed_twice},
                    {"handles", handles},
                    {"destroyed_unseen", destroyed_unseen},
                    {"used_through_lt", used_through_lt},
                    {"peer_died", peer_died},
                    {"wrapped_destruction", wrapped_destruction},
                    {"left_out", left_out},
                    {"blameless_releases", blameless_releases},
                    {"unlisted", unlisted},
                    {"many_arguments", many_arguments}},
                   count, words);
}
