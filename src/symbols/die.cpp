#include "symbols/die.h"

#include <dwarf.h>

#include "symbols/names.h"

namespace tallymem::symbols {
namespace {

constexpr int max_aliases = 64;

bool is_alias(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

Dwarf_Attribute* attribute_of(Dwarf_Die die, unsigned name, Dwarf_Attribute& room) {
  return die.addr != nullptr ? dwarf_attr_integrate(&die, name, &room) : nullptr;
}

}  // namespace

int tag_of(Dwarf_Die die) { return die.addr != nullptr ? dwarf_tag(&die) : 0; }

std::vector<Dwarf_Die> children_of(Dwarf_Die die) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  if (die.addr == nullptr || dwarf_child(&die, &child) != 0) return children;
  do {
    children.push_back(child);
  } while (dwarf_siblingof(&child, &child) == 0);
  return children;
}

const char* text_of(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute room;
  return dwarf_formstring(attribute_of(die, attribute, room));
}

std::string_view name_of(Dwarf_Die die) {
  const char* name = text_of(die, DW_AT_name);
  return name != nullptr ? name : "";
}

bool has_flag(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute room;
  bool flag = false;
  return dwarf_formflag(attribute_of(die, attribute, room), &flag) == 0 && flag;
}

Dwarf_Die referred_by(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute room;
  Dwarf_Die target;
  return dwarf_formref_die(attribute_of(die, attribute, room), &target) != nullptr ? target : Dwarf_Die{};
}

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute room;
  Dwarf_Word number = 0;
  if (die.addr == nullptr || dwarf_formudata(dwarf_attr(&die, attribute, &room), &number) != 0) return std::nullopt;
  return number;
}

Dwarf_Die type_of(Dwarf_Die die) {
  for (int count = 0; count < max_aliases; ++count) {
    die = referred_by(die, DW_AT_type);
    // With -fdebug-types-section, the definition is in a unit of its own.
    if (const Dwarf_Die defined = referred_by(die, DW_AT_signature); defined.addr != nullptr) die = defined;
    if (!is_alias(tag_of(die))) return die;
  }
  return {};
}

std::optional<std::uint64_t> size_of(Dwarf_Die type) {
  // Fortran's allocatable array is a descriptor, which begins with the only pointer that it has.
  if (type.addr != nullptr && dwarf_hasattr(&type, DW_AT_data_location) != 0) return pointer_size;
  Dwarf_Word size = 0;
  if (type.addr == nullptr || dwarf_aggregate_size(&type, &size) != 0) return std::nullopt;
  return size;
}

std::string function_of(Dwarf_Die die) {
  // The symbol of Fortran's main program lacks its name.
  const char* mangled = text_of(die, DW_AT_linkage_name);
  if (mangled != nullptr && !is_fortran_main(mangled)) return readable_name(mangled);
  return std::string(name_of(die));
}

Dwarf_Die with_entries(Dwarf_Die unit) {
  Dwarf_Die split{};
  std::uint8_t type = 0;
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton && split.cu != nullptr ? split : unit;
}

void add_code_ranges(Dwarf_Die die, std::vector<Range<Dwarf_Die>>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start > 1) ranges.push_back({start, end, die});  // code that the linker dropped is put at 0 or 1
  }
}

}  // namespace tallymem::symbols
