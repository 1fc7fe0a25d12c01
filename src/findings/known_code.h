// What is known about code that the user did not write.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/symbol_table.h"

namespace tallymem::findings {

struct Library {
  enum class Is {
    plumbing,     // passes the program's calls on, and owns nothing
    interpreter,  // hides the program's own lines, so one native stack stands for many sites
    owner,        // takes memory for objects of its own
    allocator,    // keeps what it takes, to hand out again; whether that is in use cannot be seen from the driver
  };
  /// Part of the module's path that ends within its file name.
  std::string_view module;
  std::string_view name;
  Is is;
};

/// By the frame's module, or else as `linked_library_of` does.
std::optional<Library> library_of(const trace::SourceFrame& frame);

/// The library whose function this is by its name, if the frame has no source, as in one that is linked statically.
std::optional<Library> linked_library_of(const trace::SourceFrame& frame);

bool is_shared_library(std::string_view module);

/// For a shared library that has no row: "libmagma", or the name of its Python package.
std::string unlisted_library_name(std::string_view module);

/// Whether the frame may be that of a function by which a program calls the driver, the runtime or a library.
bool is_entry(const trace::SourceFrame& frame);

/// Whether the frame is in a vendor's library, a toolkit's or standard header, or an installed package.
bool is_foreign(const trace::SourceFrame& frame);

/// Whether it is the function that nvcc writes to launch a kernel, whose caller carries the kernel's own line.
bool is_launch_stub(const trace::SourceFrame& frame);

}  // namespace tallymem::findings
