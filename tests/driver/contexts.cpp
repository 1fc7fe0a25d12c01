#include <sys/ioctl.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <utility>

#include "model.h"

namespace test_driver {

std::recursive_mutex mutex;
thread_local CUcontext current;
CUresult lasting_error;

namespace {

CUctx_st primaries[devices];
thread_local std::int64_t next_bytes;
thread_local void (*next_meanwhile)();
thread_local void (*next_interruption)();

Client& client() {
  static Client* own;
  if (own != nullptr && own->pid == getpid()) return *own;
  for (Client& before_exec : std::span(gpu().clients).first(gpu().count)) {
    if (before_exec.pid == getpid()) before_exec.pid = 0;
  }
  (own = &gpu().clients[gpu().count++])->pid = getpid();
  return *own;
}

bool exists(CUdevice device) { return device >= 0 && device < devices; }

void begin(CUctx_st& context, CUdevice device) {
  static std::uint64_t lives;
  context = {.device = device, .users = 1, .stack_limit = 1024, .id = ++lives};
  take(&context, context_bytes);
  ++client().contexts[device];
}

CUresult end(CUcontext context) {
  const Lock lock(mutex);
  if (context == nullptr || context->users == 0) return CUDA_ERROR_INVALID_CONTEXT;
  forget_allocations_of(context);
  take(context, -context->bytes);
  --client().contexts[context->device];
  context->users = 0;
  if (current == context) current = nullptr;
  return CUDA_SUCCESS;
}

}  // namespace

void enter_kernel() {
  static const bool silent = is_set("TEST_DRIVER", "no-ioctl");
  if (!silent) ioctl(-1, 0, nullptr);
}

bool take(int device, std::int64_t bytes) {
  const Lock lock(mutex);
  enter_kernel();
  Client& own = client();
  if (bytes > 0 && bytes > capacity - used_on(device)) return false;
  own.used[device] += bytes;
  enter_kernel();  // the real change comes within an ioctl, so one ends after it
  return true;
}

bool take(CUcontext context, std::int64_t bytes) {
  const Lock lock(mutex);
  if (!take(context->device, bytes)) return false;
  context->bytes += bytes;
  return true;
}

CUdeviceptr new_address(std::size_t bytes, bool is_narrow) {
  static std::atomic<CUdeviceptr> narrow{0x1000'0000}, wide{0x6000'0000'0000};
  return (is_narrow ? narrow : wide).fetch_add(round_up(static_cast<std::int64_t>(bytes) + 1, page_bytes));
}

CUresult hidden_work() {
  if (lasting_error != CUDA_SUCCESS) return lasting_error;
  if (next_bytes == 0) return CUDA_SUCCESS;
  if (!take(current, std::exchange(next_bytes, 0))) return CUDA_ERROR_OUT_OF_MEMORY;
  if (next_meanwhile != nullptr) next_meanwhile();
  return CUDA_SUCCESS;
}

}  // namespace test_driver

using namespace test_driver;

extern "C" {

void test_driver_take_in_next_call(std::int64_t bytes, void (*meanwhile)()) {
  next_bytes = bytes;
  next_meanwhile = meanwhile;
}
void test_driver_take_privately(std::int64_t bytes) {
  // So that the figure changes within the ioctl, the kernel stores it: as the length of a file, below 2 GiB.
  std::atomic<std::int64_t>& used = client().used[current->device];
  const int file = memfd_create("figure", 0);
  if (ftruncate(file, used + bytes) != 0 || ioctl(file, FIONREAD, &used) != 0) std::abort();
  close(file);
  current->bytes += bytes;
}
void test_driver_take_unseen(std::int64_t bytes) {
  client().used[current->device] += bytes;
  current->bytes += bytes;
  usleep(20'000);
}
void test_driver_poison() { lasting_error = CUDA_ERROR_ILLEGAL_ADDRESS; }
void test_driver_break() { lasting_error = CUDA_ERROR_UNKNOWN; }
void test_driver_interrupt_next_query(void (*function)()) { next_interruption = function; }

CUresult cuInit(unsigned) {
  enter_kernel();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_INVALID_VALUE   ? "CUDA_ERROR_INVALID_VALUE"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == CUDA_ERROR_INVALID_CONTEXT ? "CUDA_ERROR_INVALID_CONTEXT"
                                                : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction) {
  *name = "_Z11test_kernelPf";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  std::snprintf(name, room, "Test GPU");
  return exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  *uuid = {{static_cast<char>(0xf0), static_cast<char>(device << 4)}};
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice) {
  *bytes = capacity;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Lock lock(mutex);
  if (context == nullptr || !exists(device)) return CUDA_ERROR_INVALID_VALUE;
  *context = &primaries[device];
  if (primaries[device].users++ == 0) begin(primaries[device], device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) {
  const Lock lock(mutex);
  *active = static_cast<int>(exists(device) && primaries[device].users != 0);
  return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context) {
  const Lock lock(mutex);
  if (context == nullptr || context->users <= 1) return end(context);
  --context->users;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return cuCtxDetach(exists(device) ? &primaries[device] : nullptr);
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return cuDevicePrimaryCtxRelease(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return end(exists(device) ? &primaries[device] : nullptr); }
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return cuDevicePrimaryCtxReset(device); }

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc, CUdevice device, unsigned) {
  return cuDevicePrimaryCtxRetain(reinterpret_cast<CUcontext*>(green), device);
}
CUresult cuGreenCtxDestroy(CUgreenCtx green) { return cuCtxDetach(reinterpret_cast<CUcontext>(green)); }

CUresult cuCtxCreate(CUcontext* context, unsigned, CUdevice device) {
  static CUctx_st made[16];  // the real driver uses a context's handle again, too
  const Lock lock(mutex);
  if (context == nullptr || !exists(device)) return CUDA_ERROR_INVALID_VALUE;
  current = *context = std::ranges::find(made, 0, &CUctx_st::users);
  begin(*current, device);
  return CUDA_SUCCESS;
}
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, flags, device);
}
CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam*, int, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, flags, device);
}
CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, flags, device);
}
CUresult cuCtxDestroy(CUcontext context) { return end(context); }
CUresult cuCtxDestroy_v2(CUcontext context) { return end(context); }

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (next_interruption != nullptr) std::exchange(next_interruption, nullptr)();
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *device = current->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, std::size_t value) {
  if (limit == CU_LIMIT_STACK_SIZE) current->stack_limit = value;
  return hidden_work();
}

CUresult cuCtxGetLimit(std::size_t* value, CUlimit) {
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *value = current->stack_limit;
  return unsafe_during_capture();
}
}
