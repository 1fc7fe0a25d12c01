// What is known about code in Python and Julia that the user did not write.
#pragma once

#include <span>

#include "trace/symbol_table.h"

namespace tallymem::findings {

/// Julia's precompiled code is native, and has its own files' lines.
trace::Language language_of(const trace::SourceFrame& frame);

/// How near a frame in such a language is to the user.
enum class Author {
  user,
  application,  // an installed package that is no framework, or text given with -c
  platform,     // the standard library, a framework, generated code, or a script that only starts a package
};
Author author_of(const trace::SourceFrame& frame);

/// Whether the frame is at work on loading or compiling code.
bool is_loader(const trace::SourceFrame& frame);

/// Whether Julia's collector took the memory, and will free it once nothing refers to it.
bool is_for_collector(std::span<const trace::SourceFrame> frames);

/// Whether any of the frames is of a function whose name has `function` in it, in a file whose path has `file`.
bool passes_through(std::span<const trace::SourceFrame> frames, std::string_view file, std::string_view function = "");

}  // namespace tallymem::findings
