// Reaches the driver without being linked to it. Those that allocate take 4 MiB, unless they use `linked.cpp`.
#include <dlfcn.h>

#include <cstring>

#include "program.h"

namespace {

const char* plugin;

template <class Function>
Function find(void* library, const char* name) {
  void* found = dlsym(library, name);
  EXPECT(found != nullptr);
  return reinterpret_cast<Function>(found);
}

void* open_driver(int mode = RTLD_LOCAL, Lmid_t name_space = LM_ID_BASE) {
  void* driver = dlmopen(name_space, "libcuda.so.1", RTLD_LAZY | mode);
  EXPECT(driver != nullptr);
  CUcontext context = nullptr;
  OK(find<PFN_cuInit_v2000>(driver, "cuInit")(0));
  OK(find<PFN_cuDevicePrimaryCtxRetain_v7000>(driver, "cuDevicePrimaryCtxRetain")(&context, 0));
  OK(find<PFN_cuCtxSetCurrent_v4000>(driver, "cuCtxSetCurrent")(context));
  return driver;
}

void allocate_with(void* function) {
  CUdeviceptr address = 0;
  OK(reinterpret_cast<PFN_cuMemAlloc_v3020>(function)(&address, 4 * MiB));
}

void* look_up(const char* name, int version, cuuint64_t flags = 0) {
  // As the runtime does, static or not: the look-up function is itself looked up.
  void* found = nullptr;
  OK(find<PFN_cuGetProcAddress_v11030>(open_driver(), "cuGetProcAddress")("cuGetProcAddress", &found, 13000, 0));
  OK(reinterpret_cast<PFN_cuGetProcAddress_v12000>(found)(name, &found, version, flags, nullptr));
  return found;
}

void use_plugin(int mode) { find<int (*)()>(dlopen(plugin, mode), "allocate_by_linker")(); }

void oldest_version() {
  CUdeviceptr_v1 addresses[2] = {0, 0xffff'ffff};  // a hook of the wrong version would read both as one
  OK(reinterpret_cast<PFN_cuMemAlloc_v2000>(look_up("cuMemAlloc", 2000))(addresses, 4 * MiB));
  OK(reinterpret_cast<PFN_cuMemFree_v2000>(look_up("cuMemFree", 2000))(addresses[0]));
}

void per_thread_stream() {
  CUdeviceptr address = 0;
  void* found = look_up("cuMemAllocAsync", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  EXPECT(found != look_up("cuMemAllocAsync", 13000));
  OK(reinterpret_cast<PFN_cuMemAllocAsync_v11020_ptsz>(found)(&address, 4 * MiB, nullptr));
}

void future_version() {
  CUdeviceptr address = 0;
  OK(reinterpret_cast<CUresult (*)(std::size_t, CUdeviceptr*)>(look_up("cuMemAlloc", test_driver::future_version))(
      4 * MiB, &address));
}

void reopened() {
  EXPECT(dlclose(dlopen("libcuda.so.1", RTLD_NOW)) == 0);
  EXPECT(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
  allocate_with(dlsym(open_driver(), "cuMemAlloc_v2"));
}

void no_driver_is_invented() {
  EXPECT(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") == nullptr);
  Dl_info info{};
  EXPECT(dladdr(dlsym(RTLD_NEXT, "puts"), &info) != 0 && std::strstr(info.dli_fname, "libc.so") != nullptr);
}

void look_alike() {
  void* library = dlopen(plugin, RTLD_NOW);
  Dl_info info{};
  EXPECT(dladdr(dlsym(library, "cuMemAlloc_v2"), &info) != 0 && std::strcmp(info.dli_fname, plugin) == 0);
  allocate_with(dlsym(open_driver(), "cuMemAlloc_v2"));
}

void other_namespace() {
  allocate_with(dlsym(open_driver(RTLD_LOCAL, LM_ID_NEWLM), "cuMemAlloc_v2"));
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

}  // namespace

int main(int count, char** words) {
  plugin = count > 2 ? words[2] : nullptr;
  return run_named(
      {{"dlsym_local", [] { allocate_with(dlsym(open_driver(), "cuMemAlloc_v2")); }},
       {"dlsym_deepbind", [] { allocate_with(dlsym(open_driver(RTLD_DEEPBIND), "cuMemAlloc_v2")); }},
       {"dlsym_default", [] { open_driver(RTLD_GLOBAL), allocate_with(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2")); }},
       {"dlsym_next", [] { open_driver(RTLD_GLOBAL), allocate_with(dlsym(RTLD_NEXT, "cuMemAlloc_v2")); }},
       {"proc_address", [] { allocate_with(look_up("cuMemAlloc", 13000)); }},
       {"oldest_version", oldest_version},
       {"per_thread_stream", per_thread_stream},
       {"future_version", future_version},
       {"reopened", reopened},
       {"own_call", [] { find<void (*)()>(open_driver(), "test_driver_call_itself")(); }},
       {"plugin_local", [] { use_plugin(RTLD_LAZY | RTLD_LOCAL); }},
       {"plugin_deepbind", [] { use_plugin(RTLD_LAZY | RTLD_DEEPBIND); }},
       {"plugin_after_driver", [] { open_driver(), use_plugin(RTLD_NOW | RTLD_DEEPBIND); }},
       {"plugin_by_runpath", [] { plugin = "liblinked_lazy.so", use_plugin(RTLD_NOW); }},
       {"no_driver_is_invented", no_driver_is_invented},
       {"look_alike", look_alike},
       {"other_namespace", other_namespace}},
      count, words);
}
