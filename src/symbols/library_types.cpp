#include "symbols/library_types.h"

#include <dwarf.h>

#include <limits>
#include <span>

#include "symbols/die.h"

namespace tallymem::symbols {
namespace {

constexpr std::string_view cxx_namespaces[] = {"std", "__gnu_cxx", "__gnu_debug"};
constexpr std::string_view rust_namespaces[] = {"std", "core", "alloc", "hashbrown"};

constexpr std::string_view cxx_containers[] = {
    "vector",        "deque",    "list",           "forward_list",       "map",
    "multimap",      "set",      "multiset",       "unordered_map",      "unordered_multimap",
    "unordered_set", "queue",    "priority_queue", "unordered_multiset", "stack",
    "valarray",      "flat_map", "flat_set",       "flat_multimap",      "flat_multiset"};
constexpr std::string_view rust_containers[] = {"Vec",      "VecDeque", "LinkedList", "HashMap",   "HashSet",
                                                "BTreeMap", "BTreeSet", "String",     "BinaryHeap"};
constexpr std::string_view cxx_sealed[] = {"function", "move_only_function", "any", "variant"};

bool has(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

Role cxx_role(std::string_view bare) {
  if (has(cxx_containers, bare)) return {Role::container, std::string("std::").append(bare)};
  if (bare == "basic_string") return {Role::container, "std::string"};
  if (bare == "shared_ptr" || bare == "weak_ptr") return {Role::shared_pointer};
  if (has(cxx_sealed, bare)) return {Role::sealed};
  return {bare == "pair" ? Role::own : Role::wrapper};
}

/// A pointer to a slice or to a trait's object is a structure outside all namespaces.
bool is_wide_pointer(std::string_view name) {
  return name.starts_with('&') || name.starts_with('*') || name.starts_with("alloc::");
}

bool is_slice(std::string_view name) {
  return name.starts_with("&[") || name.starts_with("&mut [") || name.starts_with("alloc::boxed::Box<[");
}

}  // namespace

bool is_rust(Dwarf_Die die) {
  Dwarf_Die unit;
  return die.addr != nullptr && dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr &&
         dwarf_srclang(&unit) == DW_LANG_Rust;
}

bool LibraryTypes::is_in_library(Dwarf_Die die) {
  // A definition may stand outside the namespace that has its declaration. Link-time optimisation adds an origin.
  for (const unsigned attribute : {DW_AT_abstract_origin, DW_AT_abstract_origin, DW_AT_specification}) {
    if (const Dwarf_Die earlier = referred_by(die, attribute); earlier.addr != nullptr) die = earlier;
  }
  const auto [entry, is_new] = namespaces_.try_emplace(die.cu);
  std::vector<Range<bool>>& ranges = entry->second;
  if (Dwarf_Die unit; is_new && dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr) {
    const auto names = is_rust(unit) ? std::span<const std::string_view>(rust_namespaces) : cxx_namespaces;
    constexpr Dwarf_Off open = std::numeric_limits<Dwarf_Off>::max();
    for (Dwarf_Die child : children_of(unit)) {
      const Dwarf_Off offset = dwarf_dieoffset(&child);
      if (!ranges.empty() && ranges.back().end == open) ranges.back().end = offset;
      if (tag_of(child) == DW_TAG_namespace && has(names, name_of(child))) ranges.push_back({offset, open});
    }
  }
  return find_range(ranges, dwarf_dieoffset(&die)) != nullptr;
}

Role LibraryTypes::role_of(Dwarf_Die type) {
  const std::string_view name = name_of(type);
  const std::string_view bare = name.substr(0, name.find('<'));
  if (is_slice(name)) return {Role::container, "array"};
  if (!is_in_library(type)) return {is_wide_pointer(name) || name.starts_with("__class_") ? Role::wrapper : Role::own};
  if (!is_rust(type)) return cxx_role(bare);
  return has(rust_containers, bare) ? Role{Role::container, std::string(bare)} : Role{Role::wrapper};
}

}  // namespace tallymem::symbols
