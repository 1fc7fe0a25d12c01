#include "model.h"

int look_up(const char* name, void** function, int version, std::uint64_t flags);

extern "C" {

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  return static_cast<CUresult>(look_up(name, function, version, flags));
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  return cuGetProcAddress(name, function, version, flags);
}

void test_driver_call_itself() {
  CUdeviceptr address = 0;
  cuMemAlloc_v2(&address, 4 * MiB);
}
}
