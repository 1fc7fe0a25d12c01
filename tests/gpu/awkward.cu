// Situations in which the real driver might fail the program for what the recorder asks of it, or take memory where
// the recorder does not look. The first argument names one.
#include <cuda.h>
#include <cuda_runtime.h>
#include <pthread.h>

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

namespace {

__global__ void nothing() {}
__global__ void print(int number) { printf("%d\n", number); }
__global__ void use_heap(void** out) { *out = malloc(16); }
__global__ void fault(int* nowhere) { *nowhere = 1; }
__global__ void deep(float* out, int index) {
  volatile float table[1024];
  for (int i = 0; i < 1024; ++i) table[i] = static_cast<float>(i * index);
  *out = table[index];
}
__device__ char global_table[32 * MiB];
__global__ void use_global(int index) { global_table[index] = 1; }

void* take(std::size_t bytes) {
  void* block = nullptr;
  CHECK(cudaMalloc(&block, bytes));
  return block;
}

void* take_async(std::size_t bytes, cudaStream_t stream = nullptr) {
  void* block = nullptr;
  CHECK(cudaMallocAsync(&block, bytes, stream));
  return block;
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

/// One thread captures in the strictest mode while it and another make calls that are measured.
void capture() {
  cudaStream_t captured = new_stream(), other = new_stream();
  CHECK(cudaFreeAsync(take_async(MiB, other), other));
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  use_global<<<1, 1, 0, captured>>>(0);
  CHECK(cudaFreeAsync(take_async(MiB, captured), captured));
  for (int i = 0; i < 8; ++i) new_stream();
  std::thread([other] {
    new_stream();
    nothing<<<1, 1, 0, other>>>();
    auto mode = cudaStreamCaptureModeRelaxed;
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    take_async(100 * MiB, other);
    take(10 * MiB);
  }).join();
  CHECK(cudaStreamEndCapture(captured, &graph));
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, captured));
}

void threads() {
  std::vector<std::jthread> workers;
  workers.reserve(8);
  for (unsigned worker = 0; worker < 8; ++worker) {
    workers.emplace_back([seed = worker]() mutable {
      cudaStream_t stream = new_stream();
      for (int step = 0; step < 150; ++step) {
        void* block = take(1 + rand_r(&seed) % (step % 2 != 0 ? 40 * MiB : 4096));
        CHECK(cudaFreeAsync(take_async(1 + rand_r(&seed) % (80 * MiB), stream), stream));
        nothing<<<1, 1, 0, stream>>>();
        if (step % 50 == 0) new_stream();
        if (step % 3 == 0) CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaFree(block));
      }
    });
  }
}

/// Pools shrink at waits, of which these are the less obvious.
void pool_waits() {
  void* block = take(MiB);
  char byte = 0;
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreate(&event));
  const std::function<cudaError_t()> waits[] = {
      [&] { return cudaMemcpy(&byte, block, 1, cudaMemcpyDeviceToHost); },
      [&] { return cudaMemset(block, 0, 1); },
      [&] { return cudaEventRecord(event), cudaEventSynchronize(event); },
      [&] {
        while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
        }
        return cudaSuccess;
      },
      [&] { return cudaFree(take(64 * MiB)); },
      [&] { return cudaStreamDestroy(new_stream()); },
      [&] {
        std::size_t free = 0, total = 0;
        return cudaMemGetInfo(&free, &total);
      },
  };
  for (const auto& wait : waits) {
    CHECK(cudaFreeAsync(take_async(256 * MiB), nullptr));
    CHECK(wait());
    take(4 * MiB);
    CHECK(cudaDeviceSynchronize());
  }
}

void hidden() {
  print<<<1, 1>>>(1);
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 * MiB));
  use_heap<<<1, 1>>>(static_cast<void**>(take(8)));
  use_global<<<1, 1>>>(0);
  deep<<<1, 1>>>(static_cast<float*>(take(4)), 3);
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
  cudaStream_t stream = new_stream();
  for (int count = 0; count < 200; ++count) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < 50; ++node) nothing<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
  }
  for (int count = 0; count < 50'000; ++count) {
    cudaEvent_t event = nullptr;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event));
  }
}

/// Memory of pools and graphs outlives a reset; plain allocations do not.
void resets() {
  for (int round = 0; round < 3; ++round) {
    take(100 * MiB);
    take_async(40 * MiB);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    take_async(70 * MiB, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaDeviceReset());
  }
  take(400 * MiB);
}

void contexts() {
  CUcontext made[3];
  CUdeviceptr block = 0;
  CHECK(cuInit(0));
  for (CUcontext& context : made) {
    CHECK(cuCtxCreate(&context, nullptr, 0, 0));
    CHECK(cuMemAlloc(&block, 33 * MiB));
  }
  CHECK(cuCtxDestroy(made[0]));
  CHECK(cuCtxDetach(made[2]));
  CHECK(cuCtxSetCurrent(made[1]));
  CHECK(cuMemAlloc(&block, 50 * MiB));
}

void small_stack() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstacksize(&attributes, 64 << 10));
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, [](void*) { return take(8 * MiB); }, nullptr));
  CHECK(pthread_join(thread, nullptr));
}

void failures() {
  void* block = take(64 * MiB);
  void* refused = nullptr;
  CHECK(cudaMalloc(&refused, 1'000'000 * MiB) != cudaErrorMemoryAllocation);
  CHECK(cudaMallocAsync(&refused, 1'000'000 * MiB, nullptr) != cudaErrorMemoryAllocation);
  CHECK(cudaFree(static_cast<char*>(block) + 1) != cudaErrorInvalidValue);
  fault<<<1, 1>>>(nullptr);
  CHECK(cudaDeviceSynchronize() != cudaErrorIllegalAddress);
  CHECK(cudaFree(block) != cudaErrorIllegalAddress);
  std::exit(0);
}

/// The runtime tries these calls before it sets up a context for the thread.
void first_calls() {
  void* block = nullptr;
  for (int round = 0; round < 2; ++round) {
    CHECK(cudaMallocAsync(&block, 4 * MiB, nullptr));
    std::thread([&] { CHECK(cudaFreeAsync(block, nullptr)); }).join();
    std::thread([&] { CHECK(cudaMallocAsync(&block, 4 * MiB, nullptr)); }).join();
    std::thread([&] { CHECK(cudaFree(block)); }).join();
    CHECK(cudaDeviceReset());
  }
}

void leak() {
  for (int step = 0; step < 20; ++step) {
    float* scratch = nullptr;
    CHECK(cudaMalloc(&scratch, 10 * MiB));  // site LEAK
    nothing<<<1, 1>>>();
  }
  CHECK(cudaDeviceReset());
  std::exit(0);
}

void hold() {
  take(100 * MiB + 1);
  take_async(MiB);
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

void stack() {
  auto* out = static_cast<float*>(take(4));
  deep<<<1, 1>>>(out, 3);  // site LAUNCH
  CHECK(cudaFree(out));
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::map<std::string, void (*)()> situations{{"capture", capture},
                                                     {"threads", threads},
                                                     {"pool_waits", pool_waits},
                                                     {"hidden", hidden},
                                                     {"resets", resets},
                                                     {"contexts", contexts},
                                                     {"small_stack", small_stack},
                                                     {"failures", failures},
                                                     {"first_calls", first_calls},
                                                     {"leak", leak},
                                                     {"stack", stack},
                                                     {"hold", hold}};
  situations.at(words[1])();
  CHECK(cudaDeviceSynchronize());
}
