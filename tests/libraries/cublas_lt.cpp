// Like the real one, it takes a cuBLAS handle as well as its own.
extern "C" int cublasLtMatmul(void* handle) { return handle != nullptr ? 0 : 1; }
