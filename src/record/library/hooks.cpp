// Finds the libraries that have rows, and leads each function that a row names into a thunk.
#include <algorithm>

#include "libraries/rows.h"
#include "record/core/dictionary.h"
#include "record/library/backend.h"
#include "record/library/hooked.h"
#include "record/library/objects.h"
#include "record/library/trampoline.h"
#include "record/route/module_index.h"

namespace tallymem::record::library {

constinit Redirection redirections[max_functions]{};
constinit HookedFunction functions[max_functions]{};
constinit Hooked hooked[max_libraries]{};

namespace {

using libraries::CallRow;
using libraries::LibraryRow;

std::size_t libraries_used;
std::size_t functions_used;

bool stands_for(const Hooked& library, const LoadedModule& module) {
  return reinterpret_cast<std::uintptr_t>(module.map().l_ld) == library.dynamic &&
         module.table<const Elf64_Sym>(DT_SYMTAB) == library.symbols;
}

bool is_loaded(const Hooked& library) {
  const auto module = LoadedModule::at(library.dynamic);
  return module && stands_for(library, *module);
}

/// Calls `visit(name, row)` for each function to hook.
template <class Visit>
void for_each_call(const LoadedModule& module, const LibraryRow& library, Visit visit) {
  const std::span symbols = module.symbols();
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    if (!module.is_exported_function(index)) continue;
    const char* name = module.name_of(symbols[index]);
    const auto row =
        std::ranges::find_if(library.calls, [name](auto& call) { return libraries::matches(call.name, name); });
    if (row != library.calls.end() && row->act != libraries::Act::ignore && row->object < library.objects.size()) {
      visit(name, *row);
    }
  }
}

/// The place of a copy that has been closed, or a new one. Null if there is no room.
Hooked* find_room(std::size_t count) {
  for (Hooked& library : std::span(hooked, libraries_used)) {
    if (library.function_room >= count && !is_loaded(library)) return &library;
  }
  if (libraries_used == max_libraries || functions_used + count > max_functions) return nullptr;
  Hooked& library = hooked[libraries_used++];
  library.first_function = functions_used;
  library.function_room = count;
  functions_used += count;
  return &library;
}

void hook(const LoadedModule& module, const LibraryRow& row) {
  std::size_t count = 0;
  for_each_call(module, row, [&](const char*, const CallRow&) { ++count; });
  const auto range = find_module(reinterpret_cast<std::uintptr_t>(module.map().l_ld));
  if (count == 0 || !range) return;
  Hooked* library = find_room(count);
  if (library == nullptr) {
    return dictionary.note("The process has loaded too many copies of libraries, so some objects are not followed.");
  }
  objects::forget(*library);
  library->row = &row;
  library->start = range->start;
  library->end = range->end;
  library->version_function = module.function(row.version.function);
  std::size_t index = library->first_function;
  for_each_call(module, row, [&](const char* name, const CallRow& call) {
    redirections[index] = {name, thunk(index), 0};
    functions[index].library = library;
    functions[index].row = &call;
    functions[index++].name = trace::NameId{};
  });
  if (!redirect_exports(module, {redirections + library->first_function, count})) {
    dictionary.note("A library's bindings could not all be changed, so some of its calls are not seen.");
    record_gap();
  }
  library->dynamic = reinterpret_cast<std::uintptr_t>(module.map().l_ld);
  library->symbols = module.table<const Elf64_Sym>(DT_SYMTAB);
}

}  // namespace

void watch_libraries() {
  for (const link_map* map = first_module(); map != nullptr; map = map->l_next) {
    const LoadedModule module(*map);
    const std::string_view soname = module.soname();
    const auto* row =
        std::ranges::find_if(libraries::rows::all, [soname](auto& any) { return soname.starts_with(any.soname); });
    const auto is_this = [&](const Hooked& library) { return stands_for(library, module); };
    if (row != std::end(libraries::rows::all) && std::ranges::none_of(std::span(hooked, libraries_used), is_this)) {
      hook(module, *row);
    }
  }
}

void forget_parent() {
  for (HookedFunction& function : std::span(functions, functions_used)) function.name = trace::NameId{};
  for (Hooked& library : std::span(hooked, libraries_used)) library.version_written = false;
  threaded_library.object = trace::ObjectKey{};
  objects::forget_parent();
}

}  // namespace tallymem::record::library
