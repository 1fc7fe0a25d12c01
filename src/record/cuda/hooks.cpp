// Makes a hook of each row in the table, and puts the hooks into the driver when it is loaded.
#include "record/core/dictionary.h"
#include "record/cuda/backend.h"
#include "record/cuda/handlers/contexts.h"
#include "record/cuda/handlers/copies.h"
#include "record/cuda/handlers/memory.h"
#include "record/cuda/handlers/objects.h"
#include "record/cuda/handlers/queues.h"
#include "record/cuda/handlers/stream_ordered.h"
#include "record/cuda/handlers/virtual_memory.h"
#include "record/cuda/look_up.h"
#include "record/scan/driver_heap.h"

namespace tallymem::record::cuda {

constinit std::array<Redirection, function_count> redirections{};

namespace {

constexpr std::string_view driver_soname = "libcuda.so.1";

/// Stands for the handler of cuGetProcAddress, which records nothing and must work on a thread that cannot record.
struct LookUp {};
constexpr LookUp look_up;

template <Function F, class Pointer, const auto& Handler>
struct Hook;

template <Function F, class... Arguments, const auto& Handler>
struct Hook<F, CUresult (*)(Arguments...), Handler> {
  static CUresult call(Arguments... arguments) {
    const auto real = [&] { return Direct<F, CUresult (*)(Arguments...)>{}(arguments...); };
    if constexpr (std::is_same_v<decltype(Handler), const LookUp&>) {
      return replace_answer(real(), arguments...);
    } else {
      Lane* lane = current_lane();
      if (lane == nullptr) return real();
      Call call(*lane, F, static_cast<const HookFrame*>(__builtin_frame_address(0)));
      return Handler(call, real, arguments...);
    }
  }

  static CUresult replace_answer(CUresult result, const char* name, void** found, auto...) {
    if (result == CUDA_SUCCESS && name != nullptr && found != nullptr && *found != nullptr)
      *found = hook_for(name, *found);
    return result;
  }
};

void fill_redirections() {
  std::size_t index = 0;
  const auto add = [&index](std::uintptr_t hook) {
    redirections[index] = {rows[index].symbol, hook, 0};
    ++index;
  };
#define TALLYMEM_ROW(name, suffix, version, handler) \
  add(key_of(&Hook<Function::name##suffix, PFN_##name##_v##version, handler>::call));
#define TALLYMEM_ROW_PT(name, suffix, version, mode, since, handler) \
  TALLYMEM_ROW(name, suffix, version, handler)                       \
  add(key_of(&Hook<Function::name##suffix##mode, PFN_##name##_v##since##mode, handler>::call));
#define TALLYMEM_QUERY(...) add(0);
  TALLYMEM_CUDA_TABLE(TALLYMEM_ROW, TALLYMEM_ROW_PT, TALLYMEM_QUERY)
#undef TALLYMEM_ROW
#undef TALLYMEM_ROW_PT
#undef TALLYMEM_QUERY
}

/// The hooked driver's dynamic section and our copy of its symbols. A driver that was closed and opened again may be
/// at the same address, but has its own symbols back.
std::uintptr_t hooked_dynamic;
const Elf64_Sym* hooked_symbols;

bool is_hooked(const LoadedModule& module) {
  return key_of(module.map().l_ld) == hooked_dynamic && module.table<const Elf64_Sym>(DT_SYMTAB) == hooked_symbols;
}

void hook_driver(const LoadedModule& module) {
  fill_redirections();
  if (!redirect_exports(module, redirections)) {
    dictionary.note("The driver's bindings could not all be changed, so some of its calls are not seen.");
  }
  redirect_import(module, "ioctl", key_of(&on_kernel_entry));
  scan::driver_heap::follow(module);
  hooked_dynamic = key_of(module.map().l_ld);
  hooked_symbols = module.table<const Elf64_Sym>(DT_SYMTAB);
}

}  // namespace

void watch_driver() {
  if (const auto hooked = LoadedModule::at(hooked_dynamic); hooked && is_hooked(*hooked)) return;
  for (const link_map* map = first_module(); map != nullptr; map = map->l_next) {
    if (const LoadedModule module(*map); module.soname() == driver_soname) return hook_driver(module);
  }
}

void forget_parent() {
  Call::forget_parent();
  sent::forget_parent();
  meter::forget_parent();
  pools::forget_parent();
  graphs::forget_parent();
  exports::forget_parent();
}

}  // namespace tallymem::record::cuda
