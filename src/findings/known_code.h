// What is known about code that the user did not write.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/symbol_table.h"

namespace tallymem::findings {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

struct Library {
  enum class Is {
    plumbing,     // passes the program's calls on, and owns nothing; a driver or runtime, if it has a name
    interpreter,  // hides the program's own lines, so one native stack stands for many sites
    owner,        // takes memory for objects of its own
    allocator,    // keeps what it takes, to hand out again; whether that is in use cannot be seen from the driver
  };
  /// Part of the module's path that ends within its file name.
  std::string_view module;
  std::string_view name;
  Is is;
};

/// It makes and releases what it needs of the runtimes below it, so only SYCL's own objects are the program's.
inline constexpr std::string_view sycl_runtime = "SYCL runtime";

/// Scratch memory that a library keeps between calls, until it is told to let go.
struct Scratch {
  std::string_view function;
  std::string_view release_call;
};

/// Null unless the frame is that of a function which takes such memory.
const Scratch* scratch_of(const trace::SourceFrame& frame);

/// Whether the function hands memory to its caller, as malloc does, though it is a library's.
bool hands_out_memory(const trace::SourceFrame& frame);

/// Whether the module came with the system, and so is no program of the user's.
bool is_installed_program(std::string_view module);

/// By the frame's module, or else as `linked_library_of` does.
std::optional<Library> library_of(const trace::SourceFrame& frame);

/// The library whose function this is by its name, if the frame has no source, as in one that is linked statically.
std::optional<Library> linked_library_of(const trace::SourceFrame& frame);

/// False for the C library, runtimes and interpreters, whose lines are never a site and take long to read.
bool needs_lines(std::string_view module);

bool is_shared_library(std::string_view module);

/// For a shared library that has no row: "libmagma", or the name of its Python package.
std::string unlisted_library_name(std::string_view module);

/// Whether that name is the package's.
bool is_named_by_package(std::string_view module);

/// Whether it is the name of one of CuPy's packages.
bool is_cupys(std::string_view library);

/// Whether the frame may be that of a function by which a program calls the driver, the runtime or a library.
bool is_entry(const trace::SourceFrame& frame);

/// Whether the frame is in a vendor's library, a toolkit's or standard header, or an installed package.
bool is_foreign(const trace::SourceFrame& frame);

/// Whether it is the function that nvcc writes to launch a kernel, whose caller carries the kernel's own line.
bool is_launch_stub(const trace::SourceFrame& frame);

/// Between a stub and the launch stands a function with the kernel's name and line, unless it ended in a jump.
bool is_kernel_of(const trace::SourceFrame& stub, const trace::SourceFrame& caller);

}  // namespace tallymem::findings
