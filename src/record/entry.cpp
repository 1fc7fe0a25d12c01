// Everything by which the target enters the recorder, apart from the back ends' hooks: loading, forks, exits and close.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "record/core/dictionary.h"
#include "record/core/lane.h"
#include "record/cuda/backend.h"
#include "record/route/redirect.h"
#include "record/stack/code_cache.h"

namespace tallymem::record {
namespace {

constexpr const char* load_signal = "__gmon_start__";

// The next definitions in line. Until the constructor has found them, the system calls serve.
int (*next_close)(int);
void (*next_exit)(int);

void on_module_loaded() {
  forget_code();
  cuda::watch_driver();
}

/// A program built with -pg defines the load signal itself, ahead of us. Its own call is bound at link time, and it
/// ignores those of libraries.
void take_load_signal() {
  const auto definer = LoadedModule::at(reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, load_signal)));
  const auto hook = reinterpret_cast<std::uintptr_t>(&on_module_loaded);
  if (!definer || &definer->map() == &LoadedModule::at(hook)->map()) return;
  Redirection redirection{load_signal, hook, 0};
  if (!redirect_exports(*definer, {&redirection, 1})) {
    dictionary.note(
        "A driver that the program opens with dlopen is not seen, because the program defines __gmon_start__.");
  }
}

void restart_in_child() {
  // Already so, unless the kernel lacks MADV_WIPEONFORK.
  image.epoch = 0;
  image.phase = 0;
  image.header = nullptr;
  start_image();
}

[[gnu::constructor]] void on_start() {
  const KeepErrno keep;
  next_close = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "close"));
  next_exit = reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "_exit"));
  if (!start_image()) return;
  pthread_atfork(nullptr, nullptr, restart_in_child);
  take_load_signal();
  on_module_loaded();
}

[[gnu::destructor]] void on_end() { record_exit(); }

[[noreturn]] void exit_at_once(int status) {
  record_exit();
  if (next_exit != nullptr) next_exit(status);
  for (;;) sys(SYS_exit_group, status);
}

}  // namespace

void forget_parent() {
  dictionary.forget_parent();
  forget_parent_lanes();
  forget_parent_stacks();
  cuda::forget_parent();
}

}  // namespace tallymem::record

using namespace tallymem::record;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {
#pragma GCC visibility push(default)

/// The C library's start-up code, which is linked into every shared object, calls this function if anyone defines it:
/// after the loader has relocated the object and all that came with it, and before its constructors. An audit library
/// would tell of loads too, but stops programs whose libraries need static thread-local storage from starting.
void __gmon_start__() { on_module_loaded(); }

int close(int descriptor) {
  cuda::on_close(descriptor, static_cast<const HookFrame*>(__builtin_frame_address(0)));
  if (next_close != nullptr) return next_close(descriptor);
  const long result = sys(SYS_close, descriptor);
  if (result < 0) errno = static_cast<int>(-result);
  return result < 0 ? -1 : 0;
}

void _exit(int status) { exit_at_once(status); }
void _Exit(int status) noexcept { exit_at_once(status); }

#pragma GCC visibility pop
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
