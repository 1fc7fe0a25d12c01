#include "symbols/members.h"

#include <dwarf.h>

#include "symbols/die.h"
#include "symbols/layout.h"

namespace tallymem::symbols {
namespace {

using trace::Hold;
using trace::Keeper;

// A malformed type may contain itself, and more than once.
constexpr int max_depth = 100;
constexpr int max_visits = 5000;

/// A path as far as it has come.
struct Way {
  struct Entered {
    Dwarf_Die structure;
    std::size_t path_length;
  };
  std::vector<Keeper> path;
  std::span<const std::int32_t> steps;
  /// How the next member is reached.
  Hold next = Hold::attribute;
  /// The program's structures that it has entered since the last pointer.
  std::vector<Entered> entered;
  int depth = 0;
  /// The types agree that there is a pointer where the scan found one.
  bool fits = false;
};

Way fitting(Way way) {
  way.fits = true;
  return way;
}

Way with_items(Way way, std::string kind) {
  way.path.push_back({.hold = Hold::item, .of = std::move(kind)});
  return fitting(std::move(way));
}

bool is_same_path(const Way& a, const Way& b) {
  return std::ranges::equal(a.path, b.path, [](const Keeper& x, const Keeper& y) {
    return x.hold == y.hold && x.name == y.name && x.of == y.of;
  });
}

/// These do not make a tree of a list.
bool leads_back(std::string_view member) {
  std::string name(member);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.find("prev") != std::string::npos || name.find("parent") != std::string::npos;
}

class Walker {
 public:
  explicit Walker(LibraryTypes& library) : library_(library) {}

  Way within(Dwarf_Die type, std::uint64_t offset, Way way) {
    if (++way.depth > max_depth || ++visits_ > max_visits) return way;
    if (is_pointer(type)) return offset == 0 ? through_pointer(type, std::move(way)) : way;
    if (tag_of(type) == DW_TAG_array_type) return within_array(type, offset, std::move(way));
    if (!is_structure(type)) return way;
    Role role = library_.role_of(type);
    if (role.is == Role::container) return with_items(std::move(way), std::move(role.kind));
    if (role.is == Role::sealed) return fitting(std::move(way));
    if (role.is == Role::shared_pointer && offset == pointer_size) return through_control_block(type, std::move(way));
    return within_structure(type, offset, role.is == Role::own, std::move(way));
  }

  /// Takes the next step, into an object whose start is `skipped` bytes after where the pointer points.
  Way into(Dwarf_Die type, std::int64_t skipped, bool may_be_array, Way way) {
    if (way.steps.empty() || way.steps.front() < skipped) return fitting(std::move(way));
    const auto offset = static_cast<std::uint64_t>(way.steps.front() - skipped);
    way.steps = way.steps.subspan(1);
    way.entered.clear();
    // Even the first counts as an item, so that all of them have one path.
    if (may_be_array && is_pointer(type) && !is_rust(type)) return with_items(std::move(way), "array");
    const std::uint64_t size = size_of(type).value_or(0);
    if (size == 0 || offset < size || !members_at(type, offset).empty())
      return fitting(within(type, offset, std::move(way)));
    // Beyond a class with virtual functions lie the members of one that is derived from it.
    const bool is_array = may_be_array && referred_by(type, DW_AT_containing_type).addr == nullptr &&
                          within(type, offset % size, {.depth = way.depth}).fits;
    return is_array ? with_items(std::move(way), "array") : fitting(std::move(way));
  }

 private:
  Way through_pointer(Dwarf_Die pointer, Way way) {
    const Dwarf_Die target = type_of(pointer);
    if (tag_of(target) == DW_TAG_subroutine_type) return way;
    if (std::optional<Way> linked = as_link(pointer, way)) return *linked;
    if (!is_reference(pointer)) way.next = Hold::pointee;
    return into(target, 0, !is_reference(pointer), std::move(way));
  }

  /// `make_shared` puts the object in the control block, after its counts.
  Way through_control_block(Dwarf_Die shared, Way way) {
    Dwarf_Die pointer = shared;
    std::int64_t counts = 0;
    for (int depth = 0; depth < max_depth && is_structure(pointer); ++depth) {
      const std::vector<Member> first = members_at(pointer, 0);
      if (first.empty()) break;
      pointer = first.front().type;
      counts = first.front().name == "__ptr_" ? 24 : 16;  // in libc++, and in libstdc++
    }
    if (!is_pointer(pointer)) return way;
    if (std::optional<Way> linked = as_link(pointer, way)) return *linked;
    way.next = Hold::pointee;
    return into(type_of(pointer), counts, false, std::move(way));
  }

  Way within_array(Dwarf_Die array, std::uint64_t offset, Way way) {
    const Dwarf_Die element = type_of(array);
    if (dwarf_hasattr(&array, DW_AT_data_location) != 0)
      return is_structure(element) ? with_items(std::move(way), "array") : fitting(std::move(way));
    const std::optional<std::uint64_t> size = size_of(element);
    // Bytes are only storage for something else.
    if (size && *size < pointer_size) return way;
    if (size && size == size_of(array)) return within(element, offset, std::move(way));
    if (std::optional<Way> linked = as_link(array, way)) return *linked;
    return with_items(std::move(way), "array");
  }

  Way within_structure(Dwarf_Die structure, std::uint64_t offset, bool is_own, Way way) {
    if (is_own) way.entered.push_back({structure, way.path.size()});
    std::vector<Way> ways;
    for (const Member& member : members_at(structure, offset)) {
      Way inner = way;
      if (is_own && !member.name.empty()) {
        inner.path.push_back(
            {.hold = inner.next, .name = std::string(member.name), .of = std::string(name_of(structure))});
        inner.next = Hold::attribute;
      }
      ways.push_back(within(member.type, offset - member.offset, std::move(inner)));
    }
    way.fits = std::ranges::any_of(ways, &Way::fits);
    std::erase_if(ways, [&](const Way& other) { return other.fits != way.fits; });
    // Nothing tells which member of a union is in use.
    const bool is_clear =
        !ways.empty() && std::ranges::all_of(ways, [&](const Way& other) { return is_same_path(other, ways[0]); });
    return is_clear ? ways[0] : way;
  }

  /// The way as that of a list or a tree, if the member's type leads to a structure that the member is part of.
  std::optional<Way> as_link(Dwarf_Die type, const Way& way) {
    for (const auto& [structure, path_length] : way.entered) {
      const int count = links(type, structure, false, 0) > 0 ? links(structure, structure, false, 0) : 0;
      if (count == 0) continue;
      Way to_head = way;
      to_head.path.resize(path_length);
      return with_items(std::move(to_head), count == 1 ? "linked list" : "tree");
    }
    return std::nullopt;
  }

  /// How many pointers in the type lead to a node. `is_pointee` says that one has been followed.
  int links(Dwarf_Die type, Dwarf_Die node, bool is_pointee, int depth) {
    if (depth == max_depth || ++visits_ > max_visits) return 0;
    if (is_pointee && type.addr == node.addr) return 1;
    if (is_pointer(type)) return is_pointee ? 0 : links(type_of(type), node, true, depth + 1);
    if (tag_of(type) == DW_TAG_array_type) return links(type_of(type), node, is_pointee, depth + 1) > 0 ? 2 : 0;
    if (!is_structure(type) || name_of(type).starts_with("weak_ptr<") || name_of(type).starts_with("Weak<")) return 0;
    const Role::Is role = library_.role_of(type).is;
    if (role == Role::container || role == Role::sealed || (is_pointee && role == Role::own)) return 0;
    int count = 0;
    for (const Member& member : members_of(type)) {
      if (!leads_back(member.name)) count += links(member.type, node, is_pointee, depth + 1);
    }
    return count;
  }

  LibraryTypes& library_;
  int visits_ = 0;
};

}  // namespace

std::vector<Keeper> path_within(const Slot& slot, std::span<const std::int32_t> steps, LibraryTypes& library) {
  Walker walker(library);
  if (!slot.is_indirect) return walker.within(slot.type, slot.offset, {.steps = steps}).path;
  return slot.offset == 0 ? walker.into(slot.type, 0, false, {.steps = steps}).path : std::vector<Keeper>{};
}

}  // namespace tallymem::symbols
