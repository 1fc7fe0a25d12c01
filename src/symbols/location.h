// Reads those of DWARF's locations that put a variable at one fixed place, or its parts at several.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace tallymem::symbols {

/// A part of a variable, or all of it, and where that is.
struct Piece {
  enum class Base : std::uint8_t { module, thread_storage, frame_base, register_value, in_register };
  Base base{};
  /// Of the register, where the base is one.
  std::uint64_t number = 0;
  /// From the base. It wraps around where it is negative.
  std::uint64_t address = 0;
  /// The place holds the piece's address.
  bool is_indirect = false;
  /// Within the variable.
  std::uint64_t offset = 0;
  /// Nothing for all of the variable.
  std::optional<std::uint64_t> size;
};

/// Those of the entry's attribute at that instruction, or else at every instruction.
std::vector<Piece> pieces_of(Dwarf_Die die, unsigned attribute, std::optional<Dwarf_Addr> instruction);

/// What a place has in it.
struct Slot {
  /// Zeroed if it is not known.
  Dwarf_Die type{};
  /// Within the type.
  std::uint64_t offset = 0;
  /// The place holds the address of that, as it does for an argument that is passed by reference.
  bool is_indirect = false;
};

}  // namespace tallymem::symbols
