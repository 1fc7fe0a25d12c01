// What is known about each library: its objects, its calls, its error codes and its remedies.
#pragma once

#include "libraries/host_rows.h"
#include "libraries/opencl_rows.h"

namespace tallymem::libraries {
namespace rows {

using enum ObjectRow::Handle;

// clang-format off
inline constexpr std::string_view fft_thrift =
    "To keep it without its work area, call cufftSetAutoAllocation(plan, 0) before planning, and lend it one with "
    "cufftSetWorkArea only while it runs.";
inline constexpr std::string_view heap_cycled =
    "NVSHMEM's heap is set up with the first cuFFTMp plan and torn down with the last. Keep one plan alive, or call "
    "nvshmem_init once before the loop; or upgrade NVSHMEM, whose version 3.4.5 returns its heap.";

inline constexpr ObjectRow fft_objects[] = {
    {.noun = "cuFFT plan", .destroy_call = "cufftDestroy", .thrift = fft_thrift, .handle = integer,
     .cure = "libtallymem's FFT (tallymem::fft, or tallymem_fft_create) keeps within a workspace limit, and its cached "
             "plans hold none.",
     .cure_in_python = "tallymem.fft transforms CuPy and PyTorch arrays in place, within a workspace limit."},
    {.noun = "cuFFT descriptor", .destroy_call = "cufftXtFree", .is_memory = true}};
inline constexpr ObjectRow fft_mp_objects[] = {
    {"cuFFTMp plan", "cufftDestroy", fft_thrift, integer, heap_cycled},
    {.noun = "cuFFTMp descriptor", .destroy_call = "cufftXtFree", .is_memory = true},
    {"cuFFTMp reshape", "cufftMpDestroyReshape", "", pointer, heap_cycled}};
inline constexpr CallRow fft_calls[] = {
    {"cufftCreate", make},
    {"cufftPlan1d", make, "%i1, %f2, batch %i3"},
    {"cufftPlan2d", make, "%i1 x %i2, %f3"},
    {"cufftPlan3d", make, "%i1 x %i2 x %i3, %f4"},
    {"cufftPlanMany", make, "%n1, %f9, batch %ia"},
    {"cufftMakePlan1d", shape, "%i1, %f2, batch %i3"},
    {"cufftMakePlan2d", shape, "%i1 x %i2, %f3"},
    {"cufftMakePlan3d", shape, "%i1 x %i2 x %i3, %f4"},
    {"cufftMakePlanMany", shape, "%n1, %f9, batch %ia"},
    {"cufftMakePlanMany64", shape, "%N1, %f9, batch %la"},
    {"cufftXtMakePlanMany", shape, "%N1, %d6 to %da, batch %lb"},
    {"cufftXtMakePlan*", shape},
    {"cufftSetWorkArea", lend},
    {.name = "cufftXtSetWorkArea", .act = lend, .count = 1},
    {"cufftExec*", use},
    {"cufftXtExec*", use},
    {"cufftXtMemcpy", use},
    {"cufftDestroy", destroy},
    {"cufftXtMalloc", make, "", 1, 1},
    {"cufftXtFree", destroy, "", 0, 1},
    {"cufftMpAttachComm", use},
    {"cufftMpCreateReshape", make, "", 0, 2},
    {"cufftMpMakeReshape", shape, "", 0, 2},
    {"__cufftMpMakeReshape*", shape, "", 0, 2},
    {"cufftMpExecReshapeAsync", use, "", 0, 2},
    {"cufftMpDestroyReshape", destroy, "", 0, 2}};
inline constexpr Code fft_codes[] = {
    {1, "CUFFT_INVALID_PLAN", no_such_handle}, {2, "CUFFT_ALLOC_FAILED", no_memory},
    {4, "CUFFT_INVALID_VALUE", no_such_handle}, {5, "CUFFT_INTERNAL_ERROR"}, {6, "CUFFT_EXEC_FAILED"},
    {7, "CUFFT_SETUP_FAILED"}, {8, "CUFFT_INVALID_SIZE"}, {13, "CUFFT_NO_WORKSPACE"}, {20, "CUFFT_NVSHMEM_FAILURE"}};

inline constexpr ObjectRow blas_objects[] = {
    {.noun = "cuBLAS handle", .destroy_call = "cublasDestroy",
     .thrift = "One handle for each thread and device is enough: cublasSetStream moves it.",
     .cure = "libtallymem's tallymem::cublas lends one from a cache that yields under pressure."},
    {"cuBLASXt handle", "cublasXtDestroy"}};
inline constexpr CallRow blas_calls[] = {
    {"cublasCreate_v2", make},
    {"cublasDestroy_v2", destroy},
    {"cublasSetWorkspace_v2", lend},
    {"cublasXtCreate", make, "", 0, 1},
    {"cublasXtDestroy", destroy, "", 0, 1},
    {"cublasXt*", use, "", 0, 1},
    {"cublasGet*", ignore},
    {"cublasSet*", ignore},
    {"cublas*", use}};
inline constexpr ObjectRow blas_lt_objects[] = {{"cuBLASLt handle", "cublasLtDestroy"}};
inline constexpr CallRow blas_lt_calls[] = {
    {"cublasLtCreate", make},
    {"cublasLtDestroy", destroy},
    {"cublasLtMatmul", use},
    {"cublasLtMatrixTransform", use}};
inline constexpr Code blas_codes[] = {
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", no_such_handle}, {3, "CUBLAS_STATUS_ALLOC_FAILED", no_memory},
    {7, "CUBLAS_STATUS_INVALID_VALUE", no_such_handle}, {11, "CUBLAS_STATUS_MAPPING_ERROR"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED"}, {14, "CUBLAS_STATUS_INTERNAL_ERROR"}, {15, "CUBLAS_STATUS_NOT_SUPPORTED"}};

inline constexpr ObjectRow solver_objects[] = {
    {"cuSOLVER handle", "cusolverDnDestroy"},
    {"cuSOLVER sparse handle", "cusolverSpDestroy"},
    {"cuSOLVER refactorization handle", "cusolverRfDestroy"}};
inline constexpr CallRow solver_calls[] = {
    {"cusolverDnCreate", make},
    {"cusolverDnDestroy", destroy},
    {"cusolverDnGet*", ignore},
    {"cusolverDnSet*", ignore},
    {"cusolverDn*", use},
    {"cusolverSpCreate", make, "", 0, 1},
    {"cusolverSpDestroy", destroy, "", 0, 1},
    {"cusolverSp*", use, "", 0, 1},
    {"cusolverRfCreate", make, "", 0, 2},
    {"cusolverRfDestroy", destroy, "", 0, 2},
    {"cusolverRfSetupHost", use, "", 15, 2}, {"cusolverRfSetupDevice", use, "", 15, 2},
    {"cusolverRfResetValues", use, "", 7, 2},
    {"cusolverRfBatchSetupHost", use, "", 16, 2}, {"cusolverRfBatchResetValues", use, "", 8, 2},
    {"cusolverRf*", use, "", 0, 2}};
inline constexpr Code solver_codes[] = {
    {1, "CUSOLVER_STATUS_NOT_INITIALIZED", no_such_handle}, {2, "CUSOLVER_STATUS_ALLOC_FAILED", no_memory},
    {3, "CUSOLVER_STATUS_INVALID_VALUE", no_such_handle}, {6, "CUSOLVER_STATUS_EXECUTION_FAILED"},
    {7, "CUSOLVER_STATUS_INTERNAL_ERROR"}};

inline constexpr ObjectRow sparse_objects[] = {{"cuSPARSE handle", "cusparseDestroy"}};
inline constexpr CallRow sparse_calls[] = {
    {"cusparseCreate", make},
    {"cusparseDestroy", destroy},
    {"cusparseCreate*", ignore},
    {"cusparseDestroy*", ignore},
    {"cusparseGet*", ignore},
    {"cusparseSet*", ignore},
    {"cusparse*", use}};
inline constexpr Code sparse_codes[] = {
    {1, "CUSPARSE_STATUS_NOT_INITIALIZED", no_such_handle}, {2, "CUSPARSE_STATUS_ALLOC_FAILED", no_memory},
    {3, "CUSPARSE_STATUS_INVALID_VALUE", no_such_handle}, {6, "CUSPARSE_STATUS_EXECUTION_FAILED"},
    {7, "CUSPARSE_STATUS_INTERNAL_ERROR"}, {11, "CUSPARSE_STATUS_INSUFFICIENT_RESOURCES"}};

inline constexpr ObjectRow rand_objects[] = {
    {"cuRAND generator", "curandDestroyGenerator"},
    {.noun = "cuRAND distribution", .destroy_call = "curandDestroyDistribution", .is_memory = true}};
inline constexpr CallRow rand_calls[] = {
    {"curandCreateGenerator*", make},
    {"curandDestroyGenerator", destroy},
    {"curandGenerate*", use},
    {"curandCreatePoissonDistribution", make, "", 0, 1},  // its first argument is a double, which is not numbered
    {"curandDestroyDistribution", destroy, "", 0, 1}};
inline constexpr Code rand_codes[] = {
    {101, "CURAND_STATUS_NOT_INITIALIZED", no_such_handle}, {102, "CURAND_STATUS_ALLOCATION_FAILED", no_memory},
    {201, "CURAND_STATUS_LAUNCH_FAILURE"}, {203, "CURAND_STATUS_INITIALIZATION_FAILED"},
    {999, "CURAND_STATUS_INTERNAL_ERROR"}};

inline constexpr ObjectRow dnn_objects[] = {
    {"cuDNN handle", "cudnnDestroy", "One handle for each thread and device is enough: cudnnSetStream moves it."}};
inline constexpr CallRow dnn_calls[] = {
    {"cudnnCreate", make},
    {"cudnnDestroy", destroy},
    {"cudnnBackendExecute", use},
    {"cudnnBackendPopulateCudaGraph", use},
    {"cudnnBackendUpdateCudaGraph", use},
    {"cudnnBackend*", ignore},
    {"cudnnCreate*", ignore},
    {"cudnnDestroy*", ignore},
    {"cudnnGet*", ignore},
    {"cudnnSetTensor", use},
    {"cudnnSetDropoutDescriptor", use, "", 1},
    {"cudnnRestoreDropoutDescriptor", use, "", 1},
    {"cudnnSet*", ignore},
    {"cudnn*", use}};
// Those below 1000 are from before version 9.
inline constexpr Code dnn_codes[] = {
    {1, "CUDNN_STATUS_NOT_INITIALIZED", no_such_handle}, {2, "CUDNN_STATUS_ALLOC_FAILED", no_memory},
    {3, "CUDNN_STATUS_BAD_PARAM", no_such_handle}, {4, "CUDNN_STATUS_INTERNAL_ERROR"},
    {8, "CUDNN_STATUS_EXECUTION_FAILED"}, {1001, "CUDNN_STATUS_NOT_INITIALIZED", no_such_handle},
    {2000, "CUDNN_STATUS_BAD_PARAM", no_such_handle}, {4000, "CUDNN_STATUS_INTERNAL_ERROR"},
    {4003, "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", no_host_memory},
    {4004, "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", no_memory}, {5000, "CUDNN_STATUS_EXECUTION_FAILED"},
    {5001, "CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER"}, {5002, "CUDNN_STATUS_EXECUTION_FAILED_CUBLAS"},
    {5003, "CUDNN_STATUS_EXECUTION_FAILED_CUDART"}};

inline constexpr ObjectRow nccl_objects[] = {
    {"NCCL communicator", "ncclCommDestroy", "NCCL_BUFFSIZE and NCCL_MAX_NCHANNELS set how much each takes."},
    {.noun = "NCCL buffer", .destroy_call = "ncclMemFree", .is_memory = true}};
// A tool that wraps some of these calls on through their names with a p.
inline constexpr CallRow nccl_calls[] = {
    {"[p]ncclCommInitAll", make, "", 0, 0, 1},
    {"[p]ncclCommInitRank*", make, "size %i1"},
    {"[p]ncclCommSplit", make, "", 3},
    {"[p]ncclCommShrink", make, "", 3},
    {"[p]ncclCommGrow", make, "size %i1", 4},
    {"[p]ncclCommRegister", use}, {"[p]ncclCommWindowRegister", use},
    {"[p]ncclCommDestroy", destroy},
    {"[p]ncclCommAbort", destroy},
    {"[p]ncclAllGather", use, "", 4}, {"[p]ncclAlltoAll", use, "", 4}, {"[p]ncclBcast", use, "", 4},
    {"[p]ncclSend", use, "", 4}, {"[p]ncclRecv", use, "", 4},
    {"[p]ncclAllReduce", use, "", 5}, {"[p]ncclReduceScatter", use, "", 5}, {"[p]ncclBroadcast", use, "", 5},
    {"[p]ncclGather", use, "", 5}, {"[p]ncclScatter", use, "", 5},
    {"[p]ncclReduce", use, "", 6},
    {"[p]ncclMemAlloc", make, "", 0, 1},
    {"[p]ncclMemFree", destroy, "", 0, 1}};
inline constexpr Code nccl_codes[] = {
    {1, "ncclUnhandledCudaError"}, {2, "ncclSystemError"}, {3, "ncclInternalError"},
    {4, "ncclInvalidArgument", no_such_handle}, {5, "ncclInvalidUsage"}, {6, "ncclRemoteError"},
    {7, "ncclInProgress", pending}};

inline constexpr ObjectRow shmem_objects[] = {
    {"NVSHMEM heap", "nvshmem_finalize", "NVSHMEM_SYMMETRIC_SIZE and NVSHMEM_CUMEM_GRANULARITY set its size.", none,
     heap_cycled, true}};
inline constexpr CallRow shmem_calls[] = {
    {"nvshmemx_hostlib_init_attr", make},
    {"nvshmemid_hostlib_init_attr", make},
    {"nvshmemi_init_thread", make},
    {"nvshmemx_hostlib_finalize", destroy},
    {"nvshmemid_hostlib_finalize", destroy},
    {"nvshmemi_finalize", destroy},
    {"nvshmem_malloc", request},
    {"nvshmem_calloc", use},
    {.name = "nvshmem_align", .act = request, .count = 1},
    {"nvshmem_free", use}};

inline constexpr ObjectRow own_objects[] = {
    {"tallymem FFT plan", "its destructor or tallymem_fft_destroy"},
    {"tallymem cuBLAS handle", "its destructor or tallymem_cublas_release"},
    {"tallymem distributed FFT plan", "its destructor or tallymem_fft_slab_destroy"}};
inline constexpr CallRow own_calls[] = {
    {"tallymem_fft_create*", make, "%N1"},
    {"tallymem_fft_execute", use},
    {"tallymem_fft_destroy", destroy},
    {"tallymem_fft_slab_create", make, "%N2", 0, 2},
    {"tallymem_fft_slab_execute", use, "", 0, 2},
    {"tallymem_fft_slab_destroy", destroy, "", 0, 2},
    {"tallymem_cublas_acquire", make, "", 0, 1},
    {"tallymem_cublas_begin", use, "", 0, 1},
    {"tallymem_cublas_release", destroy, "", 0, 1}};

inline constexpr LibraryRow all[] = {
    {"cuFFT", "libcufft.so", "cufft", fft_objects, fft_calls, fft_codes, {"cufftGetProperty"}},
    {"cuFFTMp", "libcufftMp.so", "cufftMp", fft_mp_objects, fft_calls, fft_codes, {"cufftGetProperty"}},
    {"cuBLAS", "libcublas.so", "cublas", blas_objects, blas_calls, blas_codes, {"cublasGetProperty"}},
    {"cuBLASLt", "libcublasLt.so", "cublasLt", blas_lt_objects, blas_lt_calls, blas_codes, {"cublasLtGetProperty"},
     false, false, false, "cuBLAS"},
    {"cuSOLVER", "libcusolver.so", "cusolver", solver_objects, solver_calls, solver_codes, {"cusolverGetProperty"}},
    {"cuSPARSE", "libcusparse.so", "cusparse", sparse_objects, sparse_calls, sparse_codes, {"cusparseGetProperty"}},
    {"cuRAND", "libcurand.so", "curand", rand_objects, rand_calls, rand_codes, {"curandGetProperty"}},
    {"cuDNN", "libcudnn.so", "cudnn", dnn_objects, dnn_calls, dnn_codes, {"cudnnGetProperty"}},
    {"NCCL", "libnccl.so", "nccl", nccl_objects, nccl_calls, nccl_codes, {"ncclGetVersion", VersionRow::Form::packed}, true},
    {"NVSHMEM", "libnvshmem_host.so", "nvshmem", shmem_objects, shmem_calls, {},
     {"nvshmemx_vendor_get_version_info", VersionRow::Form::parts}, false, true},
    {"libtallymem", "libtallymem.so", "tallymem_", own_objects, own_calls},
    {"NVRTC", "libnvrtc.so", "nvrtc", nvrtc_objects, nvrtc_calls, nvrtc_codes},
    {"nvJitLink", "libnvJitLink.so", "__nvJitLink", jit_link_objects, jit_link_calls},
    {"FFTW", "libfftw3.so", "fftw", fftw_objects, fftw_calls},
    {"FFTW", "libfftw3f.so", "fftw", fftw_objects, fftw_calls},
    {"FFTW", "libfftw3l.so", "fftw", fftw_objects, fftw_calls},
    {"FFTW", "libfftw3q.so", "fftw", fftw_objects, fftw_calls},
    {"MPI", "libmpi.so.40", "MPI_", open_mpi_objects, mpi_calls, {}, {}, false, false, true},
    {"MPI", "libmpi.so.12", "MPI_", mpich_objects, mpi_calls, {}, {}, false, false, true},
    {"MPI", "libmpich.so.12", "MPI_", mpich_objects, mpi_calls, {}, {}, false, false, true},
    {"OpenCL", opencl_soname, "cl", opencl_objects, opencl_calls, opencl_codes}};
// clang-format on

}  // namespace rows

/// The library that has objects of this name, and their row. Both are null if there is none.
struct Known {
  const LibraryRow* library = nullptr;
  const ObjectRow* object = nullptr;
};

constexpr Known find_object(std::string_view noun) {
  for (const LibraryRow& library : rows::all) {
    for (const ObjectRow& object : library.objects) {
      if (object.noun == noun) return {&library, &object};
    }
  }
  return {};
}

}  // namespace tallymem::libraries
