#include "findings/known_code.h"

#include <algorithm>
#include <cctype>

namespace tallymem::findings {
namespace {

using enum Library::Is;

// The first row that matches counts.
constexpr Library libraries[] = {
    {"/libtorch_", "PyTorch", allocator},
    {"/libc10", "PyTorch", allocator},
    {"/cupy/cuda/memory.", "CuPy's memory pool", allocator},
    {"/cupy/cuda/pinned_memory.", "CuPy's pinned pool", allocator},
    {"/xla_cuda_plugin.so", "XLA", allocator},
    {"/libtensorflow_", "TensorFlow", allocator},
    {"/libonnxruntime", "ONNX Runtime", allocator},
    {"/librmm.so", "RMM", allocator},
    {"/libcufft", "cuFFT", owner},
    {"/libcublas", "cuBLAS", owner},
    {"/libcusolver", "cuSOLVER", owner},
    {"/libcusparse", "cuSPARSE", owner},
    {"/libcurand.so", "cuRAND", owner},
    {"/libcudnn", "cuDNN", owner},
    {"/libcutensor", "cuTENSOR", owner},
    {"/libnccl.so", "NCCL", owner},
    {"/libnvshmem", "NVSHMEM", owner},
    {"/libcupti.so", "CUPTI", owner},
    {"/libmpi.so", "MPI", owner},
    {"/libmpich.so", "MPI", owner},
    {"/libpython3", "Python", interpreter},
    {"/bin/python", "Python", interpreter},
    {"/libjulia", "Julia", interpreter},
    {"/libcudart", "", plumbing},
    {"/libcuda.so", "", plumbing},
    {"/libtallymem-record.so", "", plumbing},
    {"/libc.so", "", plumbing},
    {"/ld-linux", "", plumbing},
    {"/libstdc++.so", "", plumbing},
    {"/libgcc_s.so", "", plumbing},
    {"/libgomp", "", plumbing},
    {"/libomp.so", "", plumbing},
    {"/libffi", "", plumbing},
};

constexpr std::string_view system_folders[] = {
    "/usr/lib",           "/lib/",       "/lib64/", "/usr/include/", "/usr/local/include/", "/usr/local/cuda",
    "/usr/local/nvidia/", "/opt/nvidia/"};

constexpr std::string_view foreign_path_parts[] = {
    "/site-packages/", "/dist-packages/", "/lib-dynload/", "/include/c++/", "/include/thrust/",       "/include/cub/",
    "/include/cuda/",  "/include/cccl/",  "/include/crt/", "/tmpxft_",      "/include/cuda_runtime.h"};

// For code that is linked into the program and has no source file.
constexpr std::string_view foreign_function_starts[] = {
    "libcudart_static", "__cuda", "cudart::", "std::",  "__gnu_cxx::",
    "thrust::",         "cub::",  "cuda::",   "_start", "__libc_"};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The row's last part must start the file's name, so that a folder named like a library makes nothing one.
bool is_module_of(const Library& row, std::string_view path) {
  const std::size_t at = path.rfind(row.module);
  return at != std::string_view::npos && path.find('/', at + row.module.size()) == std::string_view::npos;
}

bool is_foreign_path(std::string_view path) {
  return std::ranges::any_of(system_folders, [path](auto folder) { return path.starts_with(folder); }) ||
         std::ranges::any_of(foreign_path_parts, [path](auto part) { return contains(path, part); });
}

bool is_foreign_function(std::string_view name) {
  const bool is_runtime_call =
      name.size() > 4 && name.starts_with("cuda") && std::isupper(static_cast<unsigned char>(name[4])) != 0;
  return is_runtime_call ||
         std::ranges::any_of(foreign_function_starts, [name](auto start) { return name.starts_with(start); });
}

}  // namespace

const Library* library_of(const trace::SourceFrame& frame) {
  const auto* found =
      std::ranges::find_if(libraries, [&](const Library& row) { return is_module_of(row, frame.module); });
  return found == std::end(libraries) ? nullptr : found;
}

bool is_foreign(const trace::SourceFrame& frame) {
  if (frame.module.empty() || library_of(frame) != nullptr || is_foreign_path(frame.module)) return true;
  return frame.file.empty() ? is_foreign_function(frame.function) : is_foreign_path(frame.file);
}

bool is_launch_stub(const trace::SourceFrame& frame) { return contains(frame.function, "__device_stub_"); }

}  // namespace tallymem::findings
