// What is known about code that the user did not write.
#pragma once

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

/// Null if the frame's module has no row.
const Library* library_of(const trace::SourceFrame& frame);

/// Whether the frame is in a vendor's library, a toolkit's or standard header, or an installed package.
bool is_foreign(const trace::SourceFrame& frame);

/// Whether it is the function that nvcc writes to launch a kernel, whose caller carries the kernel's own line.
bool is_launch_stub(const trace::SourceFrame& frame);

}  // namespace tallymem::findings
