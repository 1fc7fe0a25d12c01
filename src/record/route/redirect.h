// Leads every route to a library's function into a hook.
//
// The loader answers each look-up, whether for a linked call, a `-fno-plt` call, a function's address or `dlsym`, and
// whatever the caller's scope, from the symbol table of the library that defines the function. So the library is given
// a copy of its table in which the hooks' addresses stand, and the bindings made before that are rewritten. Another
// interposer that forwards to the library reaches the hook as well, so each call is seen exactly once.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "record/route/loaded_module.h"

namespace tallymem::record {

struct Redirection {
  const char* symbol;
  std::uintptr_t hook;  // 0 to look the function up only
  std::uintptr_t real;  // filled in; 0 if the library lacks it
  /// The library's own calls of it go to the hook as well.
  bool is_for_own_calls = false;
};

/// Call when the library is relocated and the code that uses it has yet to run. False if some route stays open.
[[nodiscard]] bool redirect_exports(const LoadedModule& library, std::span<Redirection> redirections);

/// The loader keeps pointers of its own to malloc and its kin, for which no relocation stands.
void redirect_loader(std::span<const Redirection> redirections);

/// Leads one module's calls of a function from another library into a hook.
void redirect_import(const LoadedModule& module, std::string_view symbol, std::uintptr_t hook);

/// The C library's start-up code has each module call `__cxa_finalize` as it is unloaded, or the process exits.
template <void (*Action)()>
void call_at_unload(const LoadedModule& module) {
  static void (*finalize)(void*);
  const auto c_library = first_to_define("__cxa_finalize");
  if (!c_library) return;
  finalize = reinterpret_cast<decltype(finalize)>(c_library->function("__cxa_finalize"));
  const auto hook = +[](void* handle) {
    Action();
    finalize(handle);
  };
  redirect_import(module, "__cxa_finalize", reinterpret_cast<std::uintptr_t>(hook));
}

}  // namespace tallymem::record
