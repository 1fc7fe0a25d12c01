#include "symbols/location.h"

#include <dwarf.h>

#include <span>

namespace tallymem::symbols {
namespace {

using Base = Piece::Base;
using Expression = std::span<const Dwarf_Op>;

/// The operand is an index into a table of addresses.
std::optional<Piece> indexed(Dwarf_Attribute* attribute, const Dwarf_Op& operation) {
  Dwarf_Attribute entry;
  Dwarf_Addr address = 0;
  if (dwarf_getlocation_attr(attribute, &operation, &entry) != 0 ||
      (dwarf_formaddr(&entry, &address) != 0 && dwarf_formudata(&entry, &address) != 0))
    return std::nullopt;
  return Piece{.base = Base::module, .address = address};
}

std::optional<Piece> start_of(Dwarf_Attribute* attribute, const Dwarf_Op& operation) {
  const std::uint64_t atom = operation.atom;
  if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) return Piece{Base::in_register, atom - DW_OP_reg0};
  if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
    return Piece{Base::register_value, atom - DW_OP_breg0, operation.number};
  switch (atom) {
    case DW_OP_fbreg:
    case DW_OP_call_frame_cfa:
      return Piece{.base = Base::frame_base, .address = atom == DW_OP_fbreg ? operation.number : 0};
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
      return Piece{.base = Base::module, .address = operation.number};
    case DW_OP_addrx:
    case DW_OP_constx:
    case DW_OP_GNU_addr_index:
    case DW_OP_GNU_const_index:
      return indexed(attribute, operation);
    default:
      return std::nullopt;
  }
}

std::optional<Piece> piece_at(Dwarf_Attribute* attribute, Expression expression) {
  std::optional<Piece> piece = expression.empty() ? std::nullopt : start_of(attribute, expression[0]);
  if (!piece) return std::nullopt;
  for (const Dwarf_Op& operation : expression.subspan(1)) {
    if (piece->is_indirect) {
      if (operation.atom != DW_OP_stack_value) return std::nullopt;
      piece->is_indirect = false;
    } else if (operation.atom == DW_OP_deref) {
      piece->is_indirect = true;
    } else if (operation.atom == DW_OP_plus_uconst) {
      piece->address += operation.number;
    } else if (operation.atom == DW_OP_form_tls_address || operation.atom == DW_OP_GNU_push_tls_address) {
      piece->base = Base::thread_storage;
    } else {
      return std::nullopt;
    }
  }
  return piece;
}

void add_pieces(Dwarf_Attribute* attribute, Expression expression, std::vector<Piece>& pieces) {
  std::uint64_t offset = 0;
  std::size_t first = 0;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const Dwarf_Op& operation = expression[at];
    if (operation.atom != DW_OP_piece && operation.atom != DW_OP_bit_piece) continue;
    const std::uint64_t bits = operation.atom == DW_OP_piece ? operation.number * 8 : operation.number;
    if (std::optional<Piece> piece = piece_at(attribute, expression.subspan(first, at - first))) {
      piece->offset = offset / 8;
      piece->size = bits / 8;
      pieces.push_back(*piece);
    }
    offset += bits;
    first = at + 1;
  }
  if (const std::optional<Piece> whole = first == 0 ? piece_at(attribute, expression) : std::nullopt)
    pieces.push_back(*whole);
}

}  // namespace

std::vector<Piece> pieces_of(Dwarf_Die die, unsigned attribute, std::optional<Dwarf_Addr> instruction) {
  std::vector<Piece> pieces;
  Dwarf_Attribute location;
  if (dwarf_attr(&die, attribute, &location) == nullptr) return pieces;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  for (std::ptrdiff_t next = 0;
       (next = dwarf_getlocations(&location, next, &base, &start, &end, &operations, &count)) > 0;) {
    if (!instruction || (*instruction >= start && *instruction < end))
      add_pieces(&location, {operations, count}, pieces);
  }
  return pieces;
}

}  // namespace tallymem::symbols
