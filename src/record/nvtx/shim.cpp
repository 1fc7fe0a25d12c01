// The library that NVTX_INJECTION64_PATH names. It is not the recorder itself, which NVTX would then load late into a
// process that was started without the preload.
extern "C" {

[[gnu::weak]] int tallymem_attach_nvtx(void* table_of);

[[gnu::visibility("default")]] int InitializeInjectionNvtx2(void* table_of) {
  return tallymem_attach_nvtx != nullptr ? tallymem_attach_nvtx(table_of) : 0;
}
}
