// Makes a hook of each row in the table, and puts the hooks into the ICD loader when it is loaded.
#include <algorithm>
#include <array>

#include "libraries/opencl_rows.h"
#include "record/core/dictionary.h"
#include "record/opencl/backend.h"
#include "record/opencl/handlers.h"

namespace tallymem::record::opencl {

constinit Redirection redirections[function_count]{};

namespace {

/// Each platform may have its own definition of an extension's function, and gets a hook of its own.
constexpr std::size_t max_platforms = 4;
struct Extension {
  std::array<std::uintptr_t, max_platforms> hooks;
  std::atomic<std::uintptr_t> reals[max_platforms];
};
constinit Extension extensions[function_count]{};

void* hook_for(const char* name, void* real) {
  const auto* row =
      std::ranges::find_if(redirections, [name](auto& any) { return std::strcmp(any.symbol, name) == 0; });
  if (row == std::end(redirections) || extensions[row - redirections].hooks[0] == 0) return real;
  Extension& extension = extensions[row - redirections];
  for (std::size_t platform = 0; platform < max_platforms; ++platform) {
    std::uintptr_t known = 0;
    if (extension.reals[platform].compare_exchange_strong(known, reinterpret_cast<std::uintptr_t>(real)) ||
        known == reinterpret_cast<std::uintptr_t>(real))
      return reinterpret_cast<void*>(extension.hooks[platform]);
  }
  dictionary.note("More than four OpenCL platforms have Intel's USM, and that of the others is not seen.");
  return real;
}

/// Stands for the handler of the functions that hand out extensions, which must work on a thread that cannot record.
struct LookUp {};
constexpr LookUp look_up;

/// `Platform` is -1 for the loader's own functions.
template <Function F, class Pointer, const auto& Handler, int Platform = -1>
struct Hook;

template <Function F, class Result, class... Arguments, const auto& Handler, int Platform>
struct Hook<F, Result (*)(Arguments...), Handler, Platform> {
  static Result call(Arguments... arguments) {
    constexpr auto row = static_cast<std::size_t>(F);
    const auto real = reinterpret_cast<Result (*)(Arguments...)>(
        Platform < 0 ? redirections[row].real : extensions[row].reals[std::max(Platform, 0)].load());
    if constexpr (std::is_same_v<decltype(Handler), const LookUp&>) {
      void* found = real(arguments...);
      return found != nullptr ? hook_for(std::get<const char*>(std::tuple(arguments...)), found) : found;
    } else {
      Lane* lane = current_lane();
      if (lane == nullptr) return real(arguments...);
      Call call(*lane, redirections[row].symbol, static_cast<const HookFrame*>(__builtin_frame_address(0)));
      return Handler(call, real, arguments...);
    }
  }
};

template <Function F, class Pointer, const auto& Handler, int... Platforms>
std::array<std::uintptr_t, max_platforms> hooks_of(std::integer_sequence<int, Platforms...> /*platforms*/) {
  return {reinterpret_cast<std::uintptr_t>(&Hook<F, Pointer, Handler, Platforms>::call)...};
}

void fill_redirections() {
  std::size_t index = 0;
#define TALLYMEM_EXPORTED(name, handler) \
  redirections[index++] = {#name,        \
                           reinterpret_cast<std::uintptr_t>(&Hook<Function::name, decltype(&::name), handler>::call)};
#define TALLYMEM_QUERY(name) redirections[index++] = {#name};
#define TALLYMEM_EXTENSION(name, handler)                                                                     \
  extensions[index].hooks =                                                                                   \
      hooks_of<Function::name, decltype(&::name), handler>(std::make_integer_sequence<int, max_platforms>()); \
  TALLYMEM_QUERY(name)
  TALLYMEM_OPENCL_TABLE(TALLYMEM_EXPORTED, TALLYMEM_EXTENSION, TALLYMEM_QUERY)
#undef TALLYMEM_EXPORTED
#undef TALLYMEM_QUERY
#undef TALLYMEM_EXTENSION
}

}  // namespace

void watch_loader() {
  const Redirection& first = redirections[0];
  std::optional<LoadedModule> unhooked;
  bool has_hooked = false;
  for (const link_map* map = first_module(); map != nullptr; map = map->l_next) {
    const LoadedModule module(*map);
    if (!module.soname().starts_with(libraries::rows::opencl_soname) || module.function("clGetContextInfo") == 0)
      continue;
    if (first.hook != 0 && module.function(first.symbol) == first.hook) {
      has_hooked = true;
    } else if (!unhooked) {
      unhooked = module;
    }
  }
  if (!unhooked) return;
  if (has_hooked)
    return dictionary.note(
        "The process has two copies of OpenCL's loader, and memory made through the second is not seen.");
  fill_redirections();
  if (!redirect_exports(*unhooked, redirections)) {
    dictionary.note("OpenCL's bindings could not all be changed, so some of its calls are not seen.");
    record_gap();
  }
}

}  // namespace tallymem::record::opencl
