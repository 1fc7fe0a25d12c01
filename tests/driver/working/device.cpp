// The calls about devices and contexts that only libtallymem makes, and the refusals.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "working.h"

using namespace test_driver;

namespace {

int until_refusal;
int to_refuse;
int refused;
thread_local CUcontext stack[16];
thread_local int depth;

}  // namespace

void test_driver::misuse(const char* what) {
  std::fprintf(stderr, "test driver: %s\n", what);
  std::abort();
}

bool test_driver::is_refused() {
  const Lock lock(mutex);
  if (to_refuse == 0 || until_refusal-- > 0) return false;
  --to_refuse;
  ++refused;
  return true;
}

extern "C" {

void test_driver_refuse(int after, int count) {
  const Lock lock(mutex);
  until_refusal = after;
  to_refuse = count;
}

int test_driver_refused() {
  const Lock lock(mutex);
  to_refuse = 0;
  return std::exchange(refused, 0);
}

std::int64_t test_driver_figure(int device) {
  const auto own = std::ranges::find_if(clients(), [](const Client& client) { return client.pid == getpid(); });
  return own != clients().end() ? own->used[device].load() : 0;
}

CUresult cuDeviceGetCount(int* count) {
  *count = devices;
  return CUDA_SUCCESS;
}

/// The first device is a Hopper, and the second older.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE                       ? 50 * MiB
           : attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? (device == 0 ? 227 : 163) << 10
                                                                                : 9 - device;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(std::size_t* available, std::size_t* total) {
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *available = capacity - used_on(current->device);
  *total = capacity;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  // With no lock, which would hide the library's own races from ThreadSanitizer.
  if (context->users == 0) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  stack[depth++] = std::exchange(current, context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  if (depth == 0) misuse("a context was popped that had not been pushed");
  *context = std::exchange(current, stack[--depth]);
  return CUDA_SUCCESS;
}
}
