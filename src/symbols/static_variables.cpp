#include "symbols/static_variables.h"

#include <dwarf.h>

#include <utility>

#include "symbols/die.h"
#include "symbols/names.h"

namespace tallymem::symbols {
namespace {

/// As C++, C and the compilers of Fortran name such a variable. A common block is declared within functions too.
bool may_be_in_function(std::string_view symbol) {
  return symbol.starts_with("_ZZ") || symbol.starts_with("_Q") || symbol.ends_with('_') ||
         symbol.find_first_of(".$") != std::string_view::npos;
}

bool is_within_function(int tag) {
  return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
         tag == DW_TAG_common_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

}  // namespace

void StaticVariables::index_symbols() {
  for (int index = dwfl_module_getsymtab(module_) - 1; index > 0; --index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type == STT_OBJECT) of_module_.symbols.push_back({address, address + symbol.st_size, name});
    if (type == STT_TLS) of_thread_.symbols.push_back({symbol.st_value, symbol.st_value + symbol.st_size, name});
  }
  sort_ranges(of_module_.symbols);
  sort_ranges(of_thread_.symbols);
}

void StaticVariables::index_variable(Dwarf_Die variable, Dwarf_Addr bias) {
  // Only a local has a list of locations, and reading those would take most of the time.
  Dwarf_Attribute location;
  Dwarf_Block expression;
  if (dwarf_formblock(dwarf_attr(&variable, DW_AT_location, &location), &expression) != 0) return;
  for (const Piece& piece : pieces_of(variable, DW_AT_location, std::nullopt)) {
    const bool is_of_thread = piece.base == Piece::Base::thread_storage;
    // What the linker dropped is put at 0.
    if (piece.is_indirect || (!is_of_thread && (piece.base != Piece::Base::module || piece.address == 0))) continue;
    Storage& storage = is_of_thread ? of_thread_ : of_module_;
    const std::uint64_t start = piece.address + (is_of_thread ? 0 : bias);
    std::optional<std::uint64_t> size = piece.size ? piece.size : size_of(type_of(variable));
    if (const auto* symbol = size ? nullptr : find_range(storage.symbols, start)) size = symbol->end - start;
    if (size && *size >= pointer_size) storage.parts.push_back({start, start + *size, {variable, piece.offset}});
  }
}

void StaticVariables::index_scope(Dwarf_Die scope, Dwarf_Addr bias, int nesting) {
  if (nesting == max_scope_depth) return;
  for (const Dwarf_Die child : children_of(scope)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_variable) index_variable(child, bias);
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || (depth_ == Depth::functions && is_within_function(tag)))
      index_scope(child, bias, nesting + 1);
  }
}

void StaticVariables::index_dwarf(Depth depth) {
  if (!with_dwarf_ || depth_ >= depth) return;
  depth_ = depth;
  of_module_.parts.clear();
  of_thread_.parts.clear();
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;)
    index_scope(with_entries(*unit), bias, 0);
  sort_ranges(of_module_.parts);
  sort_ranges(of_thread_.parts);
}

StaticVariables::Variable StaticVariables::find(std::uint64_t address, bool is_of_thread) {
  if (!std::exchange(has_symbols_, true)) index_symbols();
  Storage& storage = is_of_thread ? of_thread_ : of_module_;
  const auto* symbol = find_range(storage.symbols, address);
  index_dwarf(Depth::namespaces);
  if (find_range(storage.parts, address) == nullptr && symbol != nullptr && may_be_in_function(symbol->value))
    index_dwarf(Depth::functions);

  Variable found{symbol != nullptr ? readable_variable(symbol->value) : ""};
  if (const auto* part = find_range(storage.parts, address)) {
    found.slot = {type_of(part->value.variable), address - part->start + part->value.offset};
    // A symbol has the scopes that DWARF's name lacks. Without any it may be an alias, or a whole common block.
    const std::string_view name = name_of(part->value.variable);
    if (found.name.find("::") == std::string::npos && !name.empty()) found.name = name;
  }
  return found;
}

}  // namespace tallymem::symbols
