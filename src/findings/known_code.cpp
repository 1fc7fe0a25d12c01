#include "findings/known_code.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "libraries/rows.h"

namespace tallymem::findings {
namespace {

using enum Library::Is;

constexpr std::string_view opencl_runtime = "OpenCL runtime";
constexpr std::string_view packages = "-packages/";

// Beside those of libraries/rows.h, and for their other files. The first row that matches counts.
constexpr Library by_module[] = {
    {"/libtorch_", "PyTorch", allocator},
    {"/libc10", "PyTorch", allocator},
    {"/cupy/cuda/memory.", "CuPy's memory pool", allocator},
    {"/cupy/cuda/pinned_memory.", "CuPy's pinned pool", allocator},
    {"/xla_cuda_plugin.so", "XLA", allocator},
    {"/libtensorflow_", "TensorFlow", allocator},
    {"/libonnxruntime", "ONNX Runtime", allocator},
    {"/librmm.so", "RMM", allocator},
    {"/libcufft", "cuFFT", owner},
    {"/libcusolver", "cuSOLVER", owner},
    {"/libcusparse", "cuSPARSE", owner},
    {"/libcudnn", "cuDNN", owner},
    {"/libcutensor", "cuTENSOR", owner},
    {"/libnvshmem", "NVSHMEM", owner},
    {"/libcupti.so", "CUPTI", owner},
    {"/libmkl_", "MKL", owner},
    {"/libmpi.so", "MPI", owner},
    {"/libmpich.so", "MPI", owner},
    {"/libopen-pal.so", "MPI", owner},
    {"/mca_", "MPI", owner},
    {"/libpython3", "Python", interpreter},
    {"/bin/python", "Python", interpreter},
    {"/lib-dynload/", "Python", interpreter},
    {"/libjulia", "Julia", interpreter},
    {"/bin/julia", "Julia", interpreter},
    {"/julia/sys.so", "Julia", interpreter},
    {"/libcudart", "CUDA runtime", plumbing},
    {"/libcuda.so", "CUDA driver", plumbing},
    {"/libOpenCL", opencl_runtime, plumbing},
    {"/libpocl", opencl_runtime, plumbing},
    {"/libnvidia-", "NVIDIA driver", plumbing},
    {"/libintelocl", opencl_runtime, plumbing},
    {"/libcpu_device", opencl_runtime, plumbing},
    {"/libsycl.so", sycl_runtime, plumbing},
    {"/libur_", sycl_runtime, plumbing},
    {"/libumf.so", sycl_runtime, plumbing},
    {"/libjemalloc", "", plumbing},
    {"/libtcmalloc", "", plumbing},
    {"/libgfortran", "", plumbing},
    {"/libiomp5", "", plumbing},
    {"/libtbb", "", plumbing},
    {"/libtallymem-record.so", "", plumbing},
    {"/libtallymem.so", "", plumbing},
    {"/libc.so", "", plumbing},
    {"/libpthread.so", "", plumbing},
    {"/libdl.so", "", plumbing},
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

constexpr std::string_view foreign_path_parts[] = {"/site-packages/",
                                                   "/dist-packages/",
                                                   "/lib-dynload/",
                                                   "/include/c++/",
                                                   "/include/thrust/",
                                                   "/include/cub/",
                                                   "/include/cuda/",
                                                   "/include/cccl/",
                                                   "/include/crt/",
                                                   "/tmpxft_",
                                                   "/include/cuda_runtime.h",
                                                   "/include/cufftMp.h",
                                                   "/include/nvshmem",
                                                   "/include/host/nvshmem",
                                                   "/include/nvtx3/",
                                                   "/include/sycl/",
                                                   "/include/oneapi/",
                                                   "/include/CL/",
                                                   "/rustc/",
                                                   "/.cargo/registry/",
                                                   "/src/runtime/",
                                                   "/runtime/cgo/",
                                                   "/compiled/v1.",
                                                   "/lib/julia/",
                                                   "/include/tallymem/",
                                                   "/src/rustc-"};

// For code that is linked into the program and has no source file.
constexpr std::string_view foreign_function_starts[] = {
    "libcudart_static", "__cuda",      "cudart::", "std::",  "__gnu_cxx::", "thrust::", "cub::",   "cuda::",
    "_start",           "hashbrown::", "__rust",   "__rdl_", "alloc::",     "core::",   "__libc_", "tallymem::"};

constexpr Scratch scratches[] = {{"mkl_serv_allocate", "mkl_free_buffers"}};

constexpr std::string_view allocating_functions[] = {
    "mkl_serv_malloc", "mkl_serv_calloc",  "mkl_serv_realloc",  "MKL_malloc",
    "MKL_calloc",      "MKL_realloc",      "mkl_malloc*",       "mkl_calloc*",
    "mkl_realloc*",    "fftw[flq]_malloc", "fftw[flq]_alloc_*", "fftw[flq]_kernel_malloc"};

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The row's last part must start the file's name, so that a folder named like a library makes nothing one.
bool is_module_of(const Library& row, std::string_view path) {
  const std::size_t at = path.rfind(row.module);
  return at != std::string_view::npos && path.find('/', at + row.module.size()) == std::string_view::npos;
}

bool is_foreign_path(std::string_view path) {
  return std::ranges::any_of(system_folders, [path](auto folder) { return path.starts_with(folder); }) ||
         std::ranges::any_of(foreign_path_parts, [path](auto part) { return contains(path, part); });
}

bool starts_as_foreign(std::string_view name) {
  return std::ranges::any_of(foreign_function_starts, [name](auto start) { return name.starts_with(start); });
}

/// Rust names a method `<Type>::f` or `<Type as Trait>::f`. It is the program's if the type or the trait is.
bool is_foreign_method(std::string_view name) {
  constexpr std::string_view between = " as ";
  const auto is_foreign_type = [](std::string_view type) {
    // A built-in type or a parameter has no path, and a reference or a slice has it after its own signs.
    const std::size_t scope = type.find("::");
    return scope == std::string_view::npos || starts_as_foreign(type.substr(type.find_last_of(" &[(<", scope) + 1));
  };
  int depth = 0;
  std::size_t trait = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (depth == 1 && name.substr(at).starts_with(between)) trait = at + between.size();
    depth += static_cast<int>(name[at] == '<') - static_cast<int>(name[at] == '>');
    if (depth > 0) continue;
    return name.substr(at).starts_with(">::") && is_foreign_type(name.substr(0, trait != 0 ? trait : at)) &&
           (trait == 0 || starts_as_foreign(name.substr(trait)));
  }
  return false;
}

bool is_foreign_function(std::string_view name) {
  const bool is_runtime_call =
      name.size() > 4 && name.starts_with("cuda") && std::isupper(static_cast<unsigned char>(name[4])) != 0;
  return is_runtime_call || starts_as_foreign(name) || is_foreign_method(name);
}

std::optional<Library> library_in(std::string_view module) {
  const std::string_view file = file_name(module);
  const auto* found = std::ranges::find_if(by_module, [&](const Library& row) { return is_module_of(row, module); });
  if (found != std::end(by_module) && found->is == plumbing) return *found;
  for (const libraries::LibraryRow& row : libraries::rows::all) {
    if (file.starts_with(row.soname)) return Library{row.soname, row.name, owner};
  }
  return found != std::end(by_module) ? std::optional(*found) : std::nullopt;
}

}  // namespace

std::optional<Library> library_of(const trace::SourceFrame& frame) {
  // A run has millions of frames, in a few modules.
  thread_local std::unordered_map<std::string, std::optional<Library>> known;
  const auto [entry, is_new] = known.try_emplace(frame.module);
  if (is_new) entry->second = library_in(frame.module);
  return entry->second ? entry->second : linked_library_of(frame);
}

bool needs_lines(std::string_view module) {
  const std::optional<Library> library = library_in(module);
  return !library || (library->is != plumbing && library->is != interpreter);
}

std::optional<Library> linked_library_of(const trace::SourceFrame& frame) {
  const libraries::LibraryRow* best = nullptr;
  if (!frame.file.empty()) return std::nullopt;
  if (frame.function.starts_with("mkl_serv_") || frame.function.starts_with("mkl_blas_"))
    return Library{"", "MKL", owner};
  for (const libraries::LibraryRow& row : libraries::rows::all) {
    if (!frame.function.starts_with(row.prefix) || (best != nullptr && best->prefix.size() > row.prefix.size()))
      continue;
    // Only what a row names: the user's own function may be called cufftHelper, and have no source either.
    const auto names_it = [&](const libraries::CallRow& call) { return libraries::matches(call.name, frame.function); };
    if (std::ranges::any_of(row.calls, names_it) || (row.is_service && contains(frame.function, "_"))) best = &row;
  }
  return best != nullptr ? std::optional(Library{best->soname, best->name, owner}) : std::nullopt;
}

const Scratch* scratch_of(const trace::SourceFrame& frame) {
  const auto* found = std::ranges::find(scratches, frame.function, &Scratch::function);
  return found != std::end(scratches) ? found : nullptr;
}

bool hands_out_memory(const trace::SourceFrame& frame) {
  return std::ranges::any_of(allocating_functions,
                             [&](auto pattern) { return libraries::matches(pattern, frame.function); });
}

bool is_installed_program(std::string_view module) {
  return module.starts_with("/usr/bin/") || module.starts_with("/usr/sbin/") || module.starts_with("/bin/") ||
         module.starts_with("/sbin/");
}

bool is_shared_library(std::string_view module) {
  return module.ends_with(".so") || contains(file_name(module), ".so.");
}

std::string unlisted_library_name(std::string_view module) {
  module = is_named_by_package(module) ? module.substr(module.rfind(packages) + packages.size()) : file_name(module);
  return std::string(module.substr(0, module.find_first_of("/.")));
}

bool is_named_by_package(std::string_view module) {
  return contains(module, packages) && !file_name(module).starts_with("lib");
}

bool is_cupys(std::string_view library) { return library.starts_with("cupy"); }

bool is_entry(const trace::SourceFrame& frame) {
  const std::optional<Library> library = library_of(frame);
  if (library && library->is == plumbing) return frame.function.starts_with("cu");
  return library ? library->is == owner : frame.function.starts_with("cuda") || is_shared_library(frame.module);
}

bool is_foreign(const trace::SourceFrame& frame) {
  if (frame.module.empty() || library_of(frame) || is_foreign_path(frame.module)) return true;
  return frame.file.empty() ? is_foreign_function(frame.function) : is_foreign_path(frame.file);
}

bool is_launch_stub(const trace::SourceFrame& frame) { return contains(frame.function, "__device_stub_"); }

bool is_kernel_of(const trace::SourceFrame& stub, const trace::SourceFrame& caller) {
  if (!is_launch_stub(stub)) return false;
  std::string name = caller.function.substr(0, caller.function.find('<'));
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos) name.erase(0, scope + 2);
  // The stub is named after the kernel, mangled or not.
  return contains(stub.function, std::to_string(name.size()) + name) ||
         contains(stub.function, "__device_stub_" + name);
}

}  // namespace tallymem::findings
