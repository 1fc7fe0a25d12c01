// Another tool's preload: it wraps an allocation, and needs much static thread-local storage.
#include <dlfcn.h>

#include "program.h"

[[gnu::tls_model("initial-exec")]] thread_local char interposer_calls[4096];

extern "C" CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  std::printf("interposed %d\n", ++interposer_calls[0]);
  return reinterpret_cast<PFN_cuMemAlloc_v3020>(dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(address, bytes);
}
