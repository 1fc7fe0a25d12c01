// The search is breadth first, from the program's own variables before any others, so that a holding gets the shortest
// path that its owner would recognise.
#include "record/python/look.h"

#include <utility>

#include "record/host/chosen.h"
#include "record/python/frames.h"
#include "record/python/steps.h"
#include "record/python/tensors.h"

namespace tallymem::record::python {
namespace {

using Is = Node::Is;

constexpr std::size_t max_sightings = 1 << 15;
constexpr std::size_t max_fields = 32;

/// Small objects lie in the interpreter's own mappings. Those that start in a window of each stretch stand for all.
constexpr std::uintptr_t stretch_bytes = 128 << 10, window_start = 0x9200, window_bytes = 256;

/// What the collector, and the interpreter for its attributes, may keep before an object.
constexpr std::uintptr_t heads[] = {0, 16, 32};

bool is_installed(const Object* file) {
  const std::string_view path = ascii_of(file);
  return file == nullptr || path.starts_with("<frozen") || path.find("-packages/") != std::string_view::npos ||
         path.find("/lib/python3") != std::string_view::npos || path.find("/lib64/python3") != std::string_view::npos;
}

/// What is done with the instances of a class.
struct Manner {
  const Type* type;
  std::uint8_t fields;  // the words that may point to a block
  bool is_leaf, is_array, is_tensor, is_parameter, is_shell;
};

Manner manner_of(const Object* object) {
  const std::string_view name = built_in_class(object);
  const bool is_leaf = name == "str" || name == "bytes" || name == "int" || name == "float" || name == "code" ||
                       name == "NoneType" || name == "bool" || name.starts_with("weakref.");
  const std::size_t fields = has_flag(object, type_flag::type) ? 0 : object->type->basic_size / 8;
  return {object->type,
          static_cast<std::uint8_t>(std::min(fields, max_fields)),
          is_leaf,
          class_named(object, "numpy.ndarray") != nullptr,
          Tensors::is_wrapper(object->type),
          class_named(object, "Parameter") != nullptr,
          class_named(object, "InteractiveShell") != nullptr};
}

/// The collector's lists are rings, and its three generations' heads lie side by side.
struct Link {
  std::uintptr_t tagged_next;
  std::uintptr_t tagged_previous;

  [[nodiscard]] Link* next() const { return reinterpret_cast<Link*>(tagged_next & ~std::uintptr_t{3}); }
  [[nodiscard]] Object* object() { return reinterpret_cast<Object*>(this + 1); }
};
constexpr std::uintptr_t generation_bytes = 24;

class Look {
 public:
  Look(Lane& lane, const Effort& effort) : lane_(lane), graph_(effort.objects), deadline_(now() + effort.time) {}
  Look(const Look&) = delete;
  Look& operator=(const Look&) = delete;
  ~Look() { shells_.give_back(); }

  [[nodiscard]] bool is_interactive() const { return is_interactive_; }

  void run(bool is_thorough) {
    set_aside();
    add_variables(false);
    add_session();
    if (!is_thorough) return;
    add_variables(true);
    for (Object* shell : shells_) graph_.add({.address = shell, .is = Is::unnamed});
    expand_all();
    add_unreached();
  }

 private:
  bool has_given_up() {
    if (++visits_ % 128 == 0 && now() > deadline_) is_late_ = true;
    return is_late_ || sightings_ >= max_sightings || (graph_.is_full() && next_ == graph_.nodes.size());
  }

  const Manner& manner(const Object* object) {
    Manner& known = manners_[address_of(object->type) / 32 % std::size(manners_)];
    if (known.type != object->type) known = manner_of(object);
    return known;
  }

  template <class Visitor>
  static void for_each_module(Visitor visit) {
    search_dict(api.modules(), [&](const Object* name, Object* module) {
      if (Object* globals = globals_of(module)) visit(ascii_of(name), module, globals);
      return false;
    });
  }

  /// Modules' variables are roots, and no path leads through them. Nor does one through what a session keeps.
  void set_aside() {
    for_each_module([this](std::string_view name, const Object* module, Object* globals) {
      graph_.reach(module);
      graph_.reach(globals);
      if (name == "__main__") session_[0] = globals;
      if (name == "builtins") session_[1] = globals;
      if (name != "sys") return;
      is_interactive_ = value_named(globals, "ps1") != nullptr;
      last_error_ = value_named(globals, "last_value");
      if (last_error_ != nullptr) graph_.reach(last_error_);
    });
    if (const Object* outputs = is_interactive_ ? value_named(session_[0], "Out") : nullptr; outputs != nullptr)
      graph_.reach(outputs);
  }

  std::uint32_t add_root(const void* address, Is is) {
    graph_.add({.address = address, .is = is});
    return static_cast<std::uint32_t>(graph_.nodes.size() - 1);
  }

  void add_globals(Object* globals, bool of_history) {
    const std::uint32_t root = add_root(globals, Is::globals);
    const bool is_session = is_interactive_ && std::ranges::count(session_, globals) != 0;
    search_dict(globals, [&](const Object* key, Object* value) {
      if (graph_.is_full() || of_history != (is_session && is_history(ascii_of(key)))) return graph_.is_full();
      if (of_history && ascii_of(key) == "Out") graph_.add({value, root});
      visit(value, root);
      return has_given_up();
    });
  }

  void add_locals(const Frame* frame) {
    const std::uint32_t root = add_root(frame, Is::frame);
    for (std::size_t index = 0, count = count_locals(code_of(frame)); index < count && !graph_.is_full(); ++index) {
      if (Object* local = local_of(frame, index)) visit(local, root);
    }
  }

  void add_variables(bool of_installed) {
    for_each_module([&](std::string_view name, const Object*, Object* globals) {
      if (!has_given_up() && of_installed == (name != "__main__" && is_installed(value_named(globals, "__file__"))))
        add_globals(globals, false);
    });
    for (Thread* thread = api.first_thread(api.main_interpreter()); thread != nullptr;
         thread = api.next_thread(thread)) {
      for (Frames frames(thread); frames.frame() != nullptr && !has_given_up(); frames.next()) {
        if (of_installed == is_installed(field<const Object*>(code_of(frames.frame()), api.layout.code_file)))
          add_locals(frames.frame());
      }
    }
    expand_all();
  }

  void add_session() {
    if (last_error_ != nullptr) add_root(last_error_, Is::last_error);
    for (Object* globals : session_) {
      if (globals != nullptr && is_interactive_) add_globals(globals, true);
    }
    expand_all();
  }

  template <class Visitor>
  void for_each_unreached(Link* youngest, Visitor visit) {
    for (std::uintptr_t generation = 3; generation-- > 0;) {
      auto* head = reinterpret_cast<Link*>(address_of(youngest) + generation * generation_bytes);
      for (Link* link = head->next(); link != head && !has_given_up(); link = link->next()) {
        if (link->object()->references > 0 && !graph_.has_reached(link->object())) visit(link->object());
      }
    }
  }

  /// What has more references than the collector can see is held by native code. The rest is garbage.
  void add_unreached() {
    Object* newest = has_given_up() ? nullptr : api.new_list(0);
    if (newest == nullptr) return;
    Link* youngest = (reinterpret_cast<Link*>(newest) - 1)->next();
    api.drop(newest);
    for_each_unreached(youngest, [this](Object* object) {
      search_children(object, [this](const Object* child) {
        if (has_flag(child, type_flag::collected)) graph_.count_reference(child);
        return has_given_up();
      });
    });
    const auto add_if = [&](Is is, auto is_root) {
      for_each_unreached(youngest, [&](Object* object) {
        if (!is_root(object) || !graph_.reach(object)) return;
        add_root(object, is);
        expand_all();
      });
    };
    add_if(Is::unnamed, [this](const Object* object) {
      return static_cast<std::size_t>(object->references) > graph_.references_to(object);
    });
    // An instance of the program's own classes says more than the dictionary or list beside it.
    add_if(Is::cycle, [](Object* object) { return has_flag(object, type_flag::heap_type) && is_on_cycle(object); });
    add_if(Is::cycle, is_on_cycle);
    add_if(Is::cycle, [](const Object*) { return true; });
  }

  static std::uintptr_t block_of(const Object* object) {
    for (const std::uintptr_t head : std::span(heads).first(has_flag(object, type_flag::collected) ? 3 : 1)) {
      if (host::chosen::has(address_of(object) - head)) return address_of(object) - head;
    }
    return 0;
  }

  bool stands_for_its_pages(const Object* object) {
    const std::uintptr_t address = address_of(object);
    if (address % stretch_bytes - window_start >= window_bytes) return false;
    return std::exchange(last_stretch_, address / stretch_bytes) != address / stretch_bytes;
  }

  void visit(Object* child, std::uint32_t parent) {
    const Manner& how = manner(child);
    if (how.is_leaf && block_of(child) == 0) {
      if (stands_for_its_pages(child)) sight(address_of(child), parent);
    } else if (graph_.reach(child)) {
      if (!how.is_shell || !shells_.push_back(child)) graph_.add({child, parent});
    }
  }

  void expand_object(std::uint32_t index) {
    Object* object = graph_.nodes[index].object();
    const Manner how = manner(object);
    if (const std::uintptr_t block = block_of(object); block != 0 || stands_for_its_pages(object))
      sight(block != 0 ? block : address_of(object), index);
    if (how.is_leaf) return;
    search_children(object, [&](Object* child) {
      visit(child, index);
      return has_given_up();
    });
    if (auto* base = how.is_array ? field<Object*>(object, array_base) : nullptr) return visit(base, index);
    if (how.is_tensor) tensors_.expand(index);
    for (std::intptr_t word = 2; word < how.fields && !how.is_tensor; ++word) {
      const auto* pointer = field<const void*>(object, 8 * word);
      if (pointer != nullptr && host::chosen::has(address_of(pointer)) && !graph_.has_reached(pointer))
        sight(address_of(pointer), index);
    }
  }

  void expand_all() {
    while (next_ < graph_.nodes.size() && !has_given_up()) {
      const auto index = static_cast<std::uint32_t>(next_++);
      const Node node = graph_.nodes[index];
      if (node.is == Is::globals || node.is == Is::frame) continue;
      if (!node.is_native()) {
        expand_object(index);
        continue;
      }
      for (const std::uintptr_t key : tensors_.expand(index)) {
        if (key != 0)
          sight(key, index, node.as == Node::As::part && manner(graph_.nodes[node.parent].object()).is_parameter);
      }
    }
  }

  void sight(std::uintptr_t address, std::uint32_t node, bool is_parameter = false) {
    const trace::KeeperId keeper = keeper_of(graph_, node, is_interactive_);
    if (keeper == trace::KeeperId{}) return;
    ++sightings_;
    const trace::Nanoseconds time = now();
    is_late_ |= time > deadline_;
    lane_.writer.write(trace::Sighting{{.time = time}, address, keeper, static_cast<std::uint8_t>(is_parameter)});
  }

  Lane& lane_;
  Graph graph_;
  Tensors tensors_{graph_};
  trace::Nanoseconds deadline_;
  std::size_t next_ = 0;
  std::size_t visits_ = 0;
  std::size_t sightings_ = 0;
  std::uintptr_t last_stretch_ = 0;
  bool is_late_ = false;
  bool is_interactive_ = false;
  Object* last_error_ = nullptr;
  Object* session_[2] = {};
  /// IPython's shell leads to its history, and to much else.
  Vector<Object*> shells_;
  Manner manners_[251] = {};
};

}  // namespace

void look(Lane& lane, trace::Occasion occasion, const Effort& effort) {
  const Undisturbed undisturbed;
  lane.writer.write(trace::Mark{{.time = now()}, trace::Milestone::look, static_cast<std::uint64_t>(occasion)});
  Look search(lane, effort);
  search.run(effort.is_thorough);
  lane.writer.write(
      trace::Mark{{.time = now()}, trace::Milestone::looked, static_cast<std::uint64_t>(search.is_interactive())});
}

}  // namespace tallymem::record::python
