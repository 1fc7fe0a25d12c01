#include "symbols/layout.h"

#include <dwarf.h>

#include "symbols/die.h"
#include "symbols/library_types.h"

namespace tallymem::symbols {
namespace {

std::optional<std::uint64_t> offset_of(Dwarf_Die member) {
  Dwarf_Attribute location;
  if (dwarf_attr(&member, DW_AT_data_member_location, &location) == nullptr) return 0;
  if (const auto offset = number_of(member, DW_AT_data_member_location)) return offset;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1 || operations->atom != DW_OP_plus_uconst)
    return std::nullopt;
  return operations->number;
}

void add_member(Dwarf_Die die, bool is_named, std::vector<Member>& members) {
  const int tag = tag_of(die);
  if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || has_flag(die, DW_AT_declaration) ||
      number_of(die, DW_AT_bit_size))
    return;
  std::string_view name = is_named && !has_flag(die, DW_AT_artificial) ? name_of(die) : "";
  // The fields of a tuple are `__0` and so on.
  if (name.starts_with("__") && is_rust(die)) name.remove_prefix(2);
  if (const auto offset = offset_of(die)) members.push_back({name, type_of(die), *offset});
}

}  // namespace

bool is_structure(Dwarf_Die type) {
  const int tag = tag_of(type);
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool is_pointer(Dwarf_Die type) {
  const int tag = tag_of(type);
  return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

bool is_reference(Dwarf_Die pointer) {
  return tag_of(pointer) != DW_TAG_pointer_type || name_of(pointer).starts_with('&');
}

std::vector<Member> members_of(Dwarf_Die structure) {
  std::vector<Member> members;
  for (const Dwarf_Die child : children_of(structure)) {
    add_member(child, true, members);
    if (tag_of(child) != DW_TAG_variant_part) continue;
    for (const Dwarf_Die variant : children_of(child)) {
      for (const Dwarf_Die member : children_of(variant)) add_member(member, false, members);
    }
  }
  return members;
}

std::vector<Member> members_at(Dwarf_Die structure, std::uint64_t offset) {
  std::vector<Member> members = members_of(structure);
  std::uint64_t last_start = 0;
  for (const Member& member : members) {
    if (member.offset <= offset) last_start = std::max(last_start, member.offset);
  }
  std::erase_if(members, [&](const Member& member) {
    const std::optional<std::uint64_t> size = size_of(member.type);
    // One of unknown size reaches to the next, and so does an array of none at a structure's end.
    if (!size || (*size == 0 && tag_of(member.type) == DW_TAG_array_type)) return member.offset != last_start;
    return member.offset > offset || *size < pointer_size || offset - member.offset > *size - pointer_size;
  });
  return members;
}

}  // namespace tallymem::symbols
