// Reads DWARF's entries. An entry that is missing or malformed is a zeroed `Dwarf_Die`, which has no tag, attributes
// or children.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/address_range.h"

namespace tallymem::symbols {

inline constexpr int max_scope_depth = 512;
inline constexpr std::uint64_t pointer_size = 8;

int tag_of(Dwarf_Die die);
std::vector<Dwarf_Die> children_of(Dwarf_Die die);

// These also look in the declaration or the abstract entry that an entry completes.
const char* text_of(Dwarf_Die die, unsigned attribute);
std::string_view name_of(Dwarf_Die die);
bool has_flag(Dwarf_Die die, unsigned attribute);
Dwarf_Die referred_by(Dwarf_Die die, unsigned attribute);

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned attribute);

/// Without typedefs and qualifiers.
Dwarf_Die type_of(Dwarf_Die die);

/// Nothing for a type that is only declared, or whose size is known only as the program runs.
std::optional<std::uint64_t> size_of(Dwarf_Die type);

/// The readable name of a function, or of the one that was inlined.
std::string function_of(Dwarf_Die die);

/// With -gsplit-dwarf, a unit's entries are in another file.
Dwarf_Die with_entries(Dwarf_Die unit);

/// Appends the ranges of code that a unit or a function has.
void add_code_ranges(Dwarf_Die die, std::vector<Range<Dwarf_Die>>& ranges);

}  // namespace tallymem::symbols
