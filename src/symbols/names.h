// Demangles the symbols of C++, Rust and Fortran.
#pragma once

#include <string>
#include <string_view>

namespace tallymem::symbols {

/// Of a function: demangled, without its parameters and return type.
std::string readable_name(const char* symbol);

/// Of a variable: demangled, without what the compiler and the linker add. One within a C++ function is `f()::name`.
std::string readable_variable(std::string_view symbol);

bool is_fortran_main(std::string_view symbol);

}  // namespace tallymem::symbols
