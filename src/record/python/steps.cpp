#include "record/python/steps.h"

#include <optional>

#include "record/core/dictionary.h"
#include "record/core/intern.h"
#include "record/python/frames.h"

namespace tallymem::record::python {
namespace {

using trace::Hold;
using trace::KeeperId;
using Is = Node::Is;
using As = Node::As;

/// A longer path is named by its beginning.
constexpr std::uint8_t max_steps = 12;
/// The keys of a larger dictionary are data, and not names.
constexpr std::intptr_t max_record_keys = 16;
constexpr std::size_t max_cycle_search = 96;

constexpr std::size_t max_keepers = 1 << 14;
constinit InternTable<max_keepers> keepers;
struct {
  std::uint32_t last_step;
  std::uint8_t steps;
} paths[max_keepers];

struct Step {
  Hold hold{};
  Text<120> name;
  Text<120> of;

  template <class Name, class Of>
  Step(Hold how, Name its_name, Of its_of) : hold(how) {
    name << its_name;
    of << its_of;
  }
};
using MaybeStep = std::optional<Step>;
constexpr std::string_view unnamed;

std::string_view class_of(const Object* object) {
  std::string_view name = object->type->name;
  name.remove_prefix(name.rfind('.') + 1);
  return name;
}

const Object* key_of(Object* dict, const Object* child) {
  const Object* found = nullptr;
  search_dict(dict, [&](const Object* key, const Object* value) {
    if (value == child && has_flag(key, type_flag::string)) found = key;
    return found != nullptr;
  });
  return found;
}

Step global_step(Object* dict, const Object* child, bool is_interactive) {
  const Object* key = key_of(dict, child);
  const Object* module = value_named(dict, "__name__");
  const bool is_session = is_interactive && (ascii_of(module) == "__main__" || ascii_of(module) == "builtins");
  return {is_session && is_history(ascii_of(key)) ? Hold::history : Hold::global, key, module};
}

const Object* function_of(const Object* code) { return field<const Object*>(code, api.layout.code_function); }

MaybeStep local_step(const Frame* frame, const Object* child) {
  const Object* code = code_of(frame);
  for (std::size_t index = 0, count = code != nullptr ? count_locals(code) : 0; index < count; ++index) {
    if (local_of(frame, index) == child) return Step(Hold::local, name_of_local(code, index), function_of(code));
  }
  return {};
}

/// A function's free variables are the last of its code's names, and its defaults are for the last of its arguments.
Step function_step(const Object* function, const Node& tuple, const Object* item) {
  const auto* code = field<const Object*>(function, function_code);
  const std::span items = items_of(tuple.object());
  const std::size_t after = items.end() - std::ranges::find(items, item);
  const bool is_closure = tuple.as == As::closure;
  const std::size_t end = is_closure ? count_locals(code) : field<unsigned>(code, api.layout.code_arguments);
  return {is_closure ? Hold::closure : Hold::default_argument, name_of_local(code, end - after), function_of(code)};
}

/// From 3.11 an instance has no dictionary until one is asked for, only values for keys that its class keeps.
Object* const* values_of(const Object* instance) {
  if (api.layout.minor == 10 || !has_flag(instance, type_flag::managed_dict)) return nullptr;
  if (api.layout.minor == 11) return field<Object* const*>(instance, -32);
  if (api.layout.minor == 12) {
    const auto tagged = field<std::uintptr_t>(instance, -24);
    return tagged % 2 == 1 ? reinterpret_cast<Object* const*>(tagged + 1) : nullptr;
  }
  const bool has_values = has_flag(instance, type_flag::inline_values);
  return has_values ? reinterpret_cast<Object* const*>(address_of(instance) + instance->type->basic_size + 8) : nullptr;
}

MaybeStep attribute_step(const Object* parent, const Object* child) {
  constexpr int object_member = 6, optional_object_member = 16;
  for (const Type* type = parent->type; type != nullptr; type = type->base) {
    for (const Member* member = type->members; member != nullptr && member->name != nullptr; ++member) {
      if ((member->form == object_member || member->form == optional_object_member) &&
          field<const Object*>(parent, member->offset) == child && std::string_view(member->name) != "__dict__")
        return Step(Hold::attribute, std::string_view(member->name), class_of(parent));
    }
  }
  Object* const* values = values_of(parent);
  const void* keys = values != nullptr ? field<const void*>(parent->type, api.layout.type_shared_keys) : nullptr;
  if (keys == nullptr) return {};
  const std::intptr_t entries = keys_indices + (std::intptr_t{1} << field<std::uint8_t>(keys, keys_log2_index_bytes));
  for (std::intptr_t index = 0; index < field<std::intptr_t>(keys, keys_count); ++index) {
    if (values[index] == child)
      return Step(Hold::attribute, field<const Object*>(keys, entries + 16 * index), class_of(parent));
  }
  return {};
}

bool is_dict_of(const Object* parent, const Object* child) {
  if (!has_flag(child, type_flag::dict)) return false;
  if (has_flag(parent, type_flag::type)) return static_cast<const Type*>(parent)->dict == child;
  if (has_flag(parent, type_flag::managed_dict) && api.layout.minor > 10)
    return field<const Object*>(parent, -24) == child;
  return parent->type->dict_offset > 0 && field<const Object*>(parent, parent->type->dict_offset) == child;
}

/// One with a limit keeps its results in the links of a list.
Step cache_step(Object* wrapper) {
  bool is_bounded = false;
  search_children(wrapper, [&](Object* child) {
    if (!has_flag(child, type_flag::dict)) return false;
    search_dict(child, [&](const Object*, const Object* value) {
      is_bounded = class_of(value) == "_lru_list_elem";
      return true;
    });
    return is_bounded;
  });
  return {is_bounded ? Hold::bounded_item : Hold::cache, unnamed, std::string_view("lru_cache")};
}

MaybeStep item_step(Object* parent, const Object* child) {
  constexpr std::intptr_t deque_limit = 64;
  if (has_flag(parent, type_flag::dict)) {
    const bool is_record = static_cast<Tuple*>(parent)->size <= max_record_keys;
    return Step(Hold::item, is_record ? key_of(parent, child) : nullptr, class_of(parent));
  }
  if (class_named(parent, "collections.deque") != nullptr)
    return Step(field<std::intptr_t>(parent, deque_limit) >= 0 ? Hold::bounded_item : Hold::item, unnamed,
                class_of(parent));
  if (has_flag(parent, type_flag::list | type_flag::tuple) || class_named(parent, "set") != nullptr ||
      class_named(parent, "frozenset") != nullptr)
    return Step(Hold::item, unnamed, class_of(parent));
  return {};
}

/// Nothing for a step that people do not write, as from a traceback to its frame. It may then say what the child is.
MaybeStep step_between(const Node* grandparent, const Node& from, Node& to) {
  Object* parent = from.object();
  const Object* child = to.object();
  const std::string_view type = built_in_class(parent);
  if (from.as == As::cache || type == "cell" || type == "traceback" || built_in_class(child) == "frame") return {};
  if (from.as == As::attributes) return Step(Hold::attribute, key_of(parent, child), class_of(grandparent->object()));
  if (from.as == As::closure || from.as == As::defaults) return function_step(grandparent->object(), from, child);
  if (const Frame* frame = frame_in(parent)) return local_step(frame, child);
  if (is_dict_of(parent, child)) {
    to.as = As::attributes;
    return {};
  }
  if (type == "function" && has_flag(child, type_flag::tuple)) {
    if (field<const Object*>(parent, function_closure) == child) to.as = As::closure;
    if (field<const Object*>(parent, function_defaults) == child) to.as = As::defaults;
    return {};
  }
  if (std::string_view(parent->type->name) == "functools._lru_cache_wrapper") {
    if (has_flag(child, type_flag::dict)) to.as = As::cache;
    return cache_step(parent);
  }
  if (has_flag(parent, type_flag::exception) && class_of(child) == "traceback")
    return Step(Hold::traceback, unnamed, class_of(parent));
  if (class_named(parent, "numpy.ndarray") != nullptr && field<const Object*>(parent, array_base) == child)
    return Step(Hold::attribute, std::string_view("base"), class_of(parent));
  const MaybeStep attribute = attribute_step(parent, child);
  return attribute ? attribute : item_step(parent, child);
}

/// The last node is the object again, if it is on a short cycle.
std::span<Node> search_cycle(Object* start, std::span<Node, max_cycle_search> room) {
  std::size_t size = 0;
  room[size++] = {start};
  for (std::uint32_t next = 0; next < size; ++next) {
    std::size_t left = max_cycle_search;
    search_children(room[next].object(), [&](Object* child) {
      // Classes and modules lead everywhere, and are alive anyway.
      const bool may_lead_back = has_flag(child, type_flag::collected) && !has_flag(child, type_flag::type) &&
                                 std::ranges::count(room.first(size), child, &Node::address) == 0;
      if (child == start || (may_lead_back && size + 1 < room.size())) room[size++] = {child, next};
      return child == start || --left == 0;
    });
    if (size > 1 && room[size - 1].address == start) return room.first(size);
  }
  return {};
}

Step cycle_step(Object* start) {
  Step cycle(Hold::cycle, unnamed, class_of(start));
  Node room[max_cycle_search];
  const std::span nodes = search_cycle(start, room);
  std::uint32_t way[max_cycle_search];
  std::size_t length = 0;
  for (auto at = static_cast<std::uint32_t>(nodes.size() - 1); at != no_parent; at = nodes[at].parent)
    way[length++] = at;
  for (std::size_t index = length; index-- > 1;) {
    const MaybeStep step =
        step_between(index + 1 < length ? &nodes[way[index + 1]] : nullptr, nodes[way[index]], nodes[way[index - 1]]);
    if (!step) continue;
    if (step->hold == Hold::item || step->hold == Hold::bounded_item) {
      cycle.name << std::string_view("[...]");
    } else {
      cycle.name << std::string_view(".") << (step->hold == Hold::traceback ? "__traceback__" : step->name.view());
    }
  }
  return cycle;
}

MaybeStep step_to(Graph& graph, Node& node, bool is_interactive) {
  if (node.is == Is::globals || node.is == Is::frame) return {};
  if (node.is == Is::cycle) return cycle_step(node.object());
  if (node.parent == no_parent)
    return Step(node.is == Is::unnamed ? Hold::unnamed : Hold::last_error, unnamed, class_of(node.object()));
  if (node.is_native())
    return node.as == As::part ? MaybeStep()
                               : Step(node.as == As::graph ? Hold::graph : Hold::gradient, unnamed, unnamed);
  const Node& parent = graph.nodes[node.parent];
  if (parent.is == Is::globals) return global_step(parent.object(), node.object(), is_interactive);
  if (parent.is == Is::frame) return local_step(static_cast<const Frame*>(parent.address), node.object());
  return step_between(parent.parent != no_parent ? &graph.nodes[parent.parent] : nullptr, parent, node);
}

/// The links of a chain, and the levels of a tree, are one step.
KeeperId extended(KeeperId path, const Step& step) {
  const std::uint64_t hash = hash_of(step.hold, hash_text(step.of.view()), hash_text(step.name.view()));
  const auto before = paths[static_cast<std::size_t>(path)];
  if (before.steps == max_steps || (before.steps != 0 && before.last_step == static_cast<std::uint32_t>(hash)))
    return path;
  const auto [number, is_new] = keepers.intern(mix(hash, static_cast<std::uint64_t>(path)));
  if (number == 0) return path;
  const auto id = static_cast<KeeperId>(number);
  if (!is_new) return id;
  paths[number] = {static_cast<std::uint32_t>(hash), static_cast<std::uint8_t>(before.steps + 1)};
  Text<sizeof step> text;
  text << step.name.view() << step.of.view();
  dictionary.add(trace::KeeperEntry{.id = id,
                                    .parent = path,
                                    .name_length = static_cast<std::uint16_t>(step.name.view().size()),
                                    .hold = step.hold},
                 text.view());
  return id;
}

constinit Vector<std::uint32_t> unnamed_nodes;

}  // namespace

bool is_history(std::string_view variable) {
  return variable == "Out" || variable == "_oh" ||
         (variable.starts_with('_') && variable.find_first_not_of("_0123456789") == std::string_view::npos);
}

bool is_on_cycle(Object* object) {
  Node room[max_cycle_search];
  return !search_cycle(object, room).empty();
}

KeeperId keeper_of(Graph& graph, std::uint32_t node, bool is_interactive) {
  unnamed_nodes.clear();
  for (; node != no_parent && graph.nodes[node].keeper == KeeperId{}; node = graph.nodes[node].parent) {
    if (!unnamed_nodes.push_back(node)) return {};
  }
  KeeperId path = node != no_parent ? graph.nodes[node].keeper : KeeperId{};
  for (std::size_t index = unnamed_nodes.size(); index-- > 0;) {
    Node& next = graph.nodes[unnamed_nodes[index]];
    if (const MaybeStep step = step_to(graph, next, is_interactive)) path = extended(path, *step);
    next.keeper = path;
  }
  return path;
}

void forget_parent_keepers() { keepers.clear(); }

}  // namespace tallymem::record::python
