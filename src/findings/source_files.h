#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace tallymem::findings {

/// Whether it is what a source file's name ends with, from the dot on and in either case.
inline bool is_source_ending(std::string ending) {
  constexpr std::string_view endings[] = {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".h",   ".hh",  ".hpp", ".hxx",
                                          ".inl", ".ipp", ".tpp", ".tcc", ".cu",  ".cuh", ".hip", ".cl",  ".f",
                                          ".for", ".f77", ".f90", ".f95", ".f03", ".f08", ".cuf", ".py",  ".pyx",
                                          ".pxi", ".jl",  ".rs",  ".go",  ".zig", ".d",   ".s"};
  std::ranges::transform(ending, ending.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::count(endings, ending) != 0;
}

}  // namespace tallymem::findings
