// How types are laid out in memory.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tallymem::symbols {

/// A data member, a base class, or a variant of one of Rust's enums.
struct Member {
  /// Empty if an expression does not name it.
  std::string_view name;
  Dwarf_Die type;
  std::uint64_t offset;
};

bool is_structure(Dwarf_Die type);
bool is_pointer(Dwarf_Die type);
/// Its members are reached with a dot.
bool is_reference(Dwarf_Die pointer);

/// Without virtual bases, whose offsets only the object knows.
std::vector<Member> members_of(Dwarf_Die structure);

/// Those that may have a pointer at the offset. A union has several.
std::vector<Member> members_at(Dwarf_Die structure, std::uint64_t offset);

}  // namespace tallymem::symbols
