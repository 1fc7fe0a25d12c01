#include "findings/script_code.h"

#include <algorithm>

namespace tallymem::findings {
namespace {

using trace::Language;

constexpr std::string_view frameworks[] = {"torch/",    "numpy/",      "cupy",       "jax",      "scipy/",  "pandas/",
                                           "triton/",   "IPython/",    "ipykernel",  "_pytest/", "pytest/", "pluggy/",
                                           "tallymem/", "tensorflow/", "traitlets/", "tornado/"};

constexpr std::string_view platform_parts[] = {"/lib/python3", "/lib64/python3", "/torchinductor_",
                                               "<frozen ",     "<eval_with_key", "<__array_function__"};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

Author author_in_python(std::string_view file) {
  constexpr std::string_view packages = "-packages/";
  if (contains(file, "/site-packages/") || contains(file, "/dist-packages/")) {
    file.remove_prefix(file.rfind(packages) + packages.size());
    const bool is_framework = std::ranges::any_of(frameworks, [file](auto start) { return file.starts_with(start); });
    return is_framework ? Author::platform : Author::application;
  }
  const std::string_view folder = file.substr(0, file.rfind('/') + 1);
  const bool is_launcher = folder.ends_with("/bin/") && !file.ends_with(".py");
  if (is_launcher || std::ranges::any_of(platform_parts, [file](auto part) { return contains(file, part); }))
    return Author::platform;
  return file == "<string>" ? Author::application : Author::user;
}

/// The files of Julia's base have no folder.
Author author_in_julia(std::string_view file) {
  if (file.starts_with("REPL[") || file.starts_with("In[") || file == "none") return Author::user;
  if (!file.starts_with('/') || contains(file, "/share/julia/") || contains(file, "/packages/CUDA/") ||
      contains(file, "/packages/GPUArrays/"))
    return Author::platform;
  return contains(file, "julia/packages/") ? Author::application : Author::user;
}

}  // namespace

Language language_of(const trace::SourceFrame& frame) {
  return frame.file.ends_with(".jl") ? Language::julia : frame.language;
}

Author author_of(const trace::SourceFrame& frame) {
  return language_of(frame) == Language::julia ? author_in_julia(frame.file) : author_in_python(frame.file);
}

bool is_loader(const trace::SourceFrame& frame) {
  return frame.file.starts_with("<frozen importlib") || contains(frame.file, "/torch/_dynamo/convert_frame.py") ||
         contains(frame.module, "/libjulia-codegen") || contains(frame.function, "jl_type_infer") ||
         contains(frame.function, "jl_restore_package_image");
}

bool is_for_collector(std::span<const trace::SourceFrame> frames) {
  return passes_through(frames, "", "jl_gc_") || passes_through(frames, "", "jl_alloc_");
}

bool passes_through(std::span<const trace::SourceFrame> frames, std::string_view file, std::string_view function) {
  return std::ranges::any_of(frames, [&](const trace::SourceFrame& frame) {
    return contains(frame.file, file) && contains(frame.function, function);
  });
}

}  // namespace tallymem::findings
