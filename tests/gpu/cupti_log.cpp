// An independent witness: the driver loads this through CUDA_INJECTION64_PATH, and it writes what CUPTI sees to
// $CUPTI_LOG.PID. Its memory records give allocations, and its callbacks the calls of which there are no such records.
#include <cupti.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

FILE* output;

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = 1 << 20;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *max_records = 0;
}

void CUPTIAPI read_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t valid) {
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_MEMORY2) continue;
    const auto* memory = reinterpret_cast<const CUpti_ActivityMemory4*>(record);
    const bool allocates = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    std::fprintf(output, "%s %d %lu %lu\n", allocates ? "allocate" : "free", memory->memoryKind, memory->address,
                 memory->bytes);
  }
  std::free(buffer);
}

void CUPTIAPI on_call(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  const auto* call = static_cast<const CUpti_CallbackData*>(data);
  if (call->callbackSite == CUPTI_API_EXIT && *static_cast<CUresult*>(call->functionReturnValue) == CUDA_SUCCESS) {
    std::fprintf(output, "call %s\n", call->functionName);
  }
}

}  // namespace

extern "C" int InitializeInjection() {
  output = std::fopen((std::getenv("CUPTI_LOG") + ("." + std::to_string(getpid()))).c_str(), "we");
  CUpti_SubscriberHandle subscriber = nullptr;
  cuptiSubscribe(&subscriber, on_call, nullptr);
  cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  cuptiActivityRegisterCallbacks(lend_buffer, read_buffer);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
  return std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }) == 0 ? 1 : 0;
}
