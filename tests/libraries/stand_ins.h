// Stand-ins for vendors' libraries, on the test driver. They have the real sonames, names and order of arguments.
//
//   TEST_FFT=...   leaky: cufftDestroy keeps the work area. probing: a plan first asks for more than any device has
#pragma once

#include <cstddef>

// Not from cuda.h, which program.h must be the first to include.
using CUdeviceptr = unsigned long long;

constexpr int fft_c2c = 0x29;
constexpr int fft_r2c = 0x2a;
constexpr int fft_invalid_plan = 1;
constexpr int fft_internal_error = 5;

extern "C" {
/// A plan's work area, and a descriptor, take 8 bytes an element. With no room, they return fft_internal_error.
int cufftCreate(int* plan);
int cufftSetAutoAllocation(int plan, int allocates);
int cufftMakePlan2d(int plan, int rows, int columns, int type, std::size_t* work_bytes);
int cufftPlan2d(int* plan, int rows, int columns, int type);
int cufftPlanMany(int* plan, int rank, const int* sides, int*, int, int, int*, int, int, int type, int batch);
int cufftSetWorkArea(int plan, CUdeviceptr area);
int cufftExecC2C(int plan, void* input, void* output, int sign);
int cufftDestroy(int plan);
int cufftXtMalloc(int plan, CUdeviceptr** descriptor, int format);
int cufftXtFree(CUdeviceptr* descriptor);
int cufftGetProperty(int part, int* value);

/// cuFFTMp calls these for its first plan and its last. Each heap leaves 16 TiB of addresses and 64 MiB mapped there.
int nvshmemx_hostlib_init_attr(unsigned flags, void* attributes);
void nvshmemx_hostlib_finalize();
void nvshmemx_vendor_get_version_info(int* major, int* minor, int* patch);

/// A handle takes 8 MiB.
int cublasCreate_v2(CUdeviceptr** handle);
int cublasDestroy_v2(CUdeviceptr* handle);
/// Does the same under a name that has no row.
int destroy_blas_unseen(CUdeviceptr* handle);
int cublasGetProperty(int part, int* value);
/// Prints its arguments, which fill both kinds of register and go on in the stack. Returns 0.
int cublasManyArguments(CUdeviceptr* handle, long, long, long, long, long, long, long, long, long, long, double, double,
                        double, double, double, double, double, double, double, float, long, long, long, long, long,
                        long, long, long, long, long, long, int);

/// Of a library that tallymem knows nothing of. Each call leaves 4 MiB.
int acme_solve();

/// Reads the buffer on the CPU, as an MPI does that is not aware of CUDA.
int MPI_Send(const void* buffer);
/// Leaves the caller out, in Open MPI's way.
int MPI_Comm_split(void* whole, int colour, int key, void** part);
}
