// CuPy's pools. Each block that they hand out is an object of one class, and is filled in before a pointer object is
// made for it. So the two classes' own allocation shows a block's life, with no hook that the program could see.
#include "record/pools/blocks.h"
#include "record/python/api.h"
#include "record/python/backend.h"

namespace tallymem::record::pools {
namespace {

using python::api;
using python::Object;
using python::Type;

constinit Framework cupy{"CuPy array"};

struct Slot {
  int what;
  int (*run)(Object* module);
};
constexpr int executes = 2;

template <bool IsPinned>
struct Pool {
  static inline Redirection initialise{IsPinned ? "PyInit_pinned_memory" : "PyInit_memory"};
  static inline int (*execute)(Object*);
  static inline decltype(Type::allocate) allocate_block, allocate_pointer;
  static inline decltype(Type::free) free_block;
  static inline thread_local Object* newest;

  static Object* on_block(Type* type, std::intptr_t items) { return newest = allocate_block(type, items); }

  static std::uintptr_t number_in(Object* block, const char* name) {
    Object* number = api.attribute(block, name);
    const std::uintptr_t value = number != nullptr ? api.as_address(number) : 0;
    api.drop(number);
    return value;
  }

  static Object* on_pointer(Type* type, std::intptr_t items) {
    if (Object* block = std::exchange(newest, nullptr)) {
      const python::Undisturbed undisturbed;
      const std::uintptr_t address = number_in(block, "ptr"), bytes = number_in(block, "size");
      python::follow(word_of(block));
      acquire(cupy, word_of(block), address, bytes, TALLYMEM_FRAME);
    }
    return allocate_pointer(type, items);
  }

  static void on_freed(void* block) {
    python::forget(word_of(block));
    release(word_of(block));
    if (block == newest) newest = nullptr;
    free_block(block);
  }

  static int on_execute(Object* module) {
    const int result = execute(module);
    const auto class_named = [module](std::string_view name) {
      Object* found = python::value_named(api.module_dict(module), name);
      return found != nullptr && has_flag(found, python::type_flag::type) ? static_cast<Type*>(found) : nullptr;
    };
    if (result != 0 || free_block != nullptr) return result;
    Type* block = class_named(IsPinned ? "PooledPinnedMemory" : "PooledMemory");
    Type* pointer = class_named(IsPinned ? "PinnedMemoryPointer" : "MemoryPointer");
    if (block == nullptr || pointer == nullptr) {
      dictionary.note("This CuPy's pools are not known, so only what they have from the driver is shown.");
      return result;
    }
    allocate_block = std::exchange(block->allocate, on_block);
    free_block = std::exchange(block->free, on_freed);
    allocate_pointer = std::exchange(pointer->allocate, on_pointer);
    return result;
  }

  static Object* on_initialise() {
    auto* definition = call_real<Object*>(initialise);
    if (definition == nullptr || std::string_view(definition->type->name) != "moduledef") return definition;
    for (auto* slot = python::field<Slot*>(definition, python::module_slots); slot != nullptr && slot->what != 0;
         ++slot) {
      if (slot->what == executes && execute == nullptr) execute = std::exchange(slot->run, on_execute);
    }
    return definition;
  }

  static void hook(const LoadedModule& module) {
    initialise.hook = word_of(on_initialise);
    static_cast<void>(redirect_exports(module, {&initialise, 1}));
  }
};

}  // namespace

void hook_cupy(const LoadedModule& module, bool is_pinned) {
  if (python::is_present) is_pinned ? Pool<true>::hook(module) : Pool<false>::hook(module);
}

}  // namespace tallymem::record::pools
