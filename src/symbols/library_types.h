#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>

#include "symbols/address_range.h"

namespace tallymem::symbols {

/// What a structure is to a path that passes through it.
struct Role {
  enum Is : std::uint8_t {
    own,             // the program's: its members are named
    wrapper,         // a standard library's: its members are passed in silence
    shared_pointer,  // a wrapper that also points to a control block
    container,       // a path ends with its items
    sealed,          // a path ends before it, since its type does not tell what it holds
  };
  Is is = own;
  /// Of a container.
  std::string kind;
};

bool is_rust(Dwarf_Die die);

/// Knows the types of the standard libraries of C++ and Rust, and those that gfortran makes up.
class LibraryTypes {
 public:
  Role role_of(Dwarf_Die type);

  /// Of a type or a function.
  bool is_in_library(Dwarf_Die die);

 private:
  /// The offsets of the entries within each unit's standard namespaces, since an entry does not lead to its parent.
  std::unordered_map<Dwarf_CU*, std::vector<Range<bool>>> namespaces_;
};

}  // namespace tallymem::symbols
