// Every function in the recorder's table that the other files do not define, and the look-up of functions by name.
// This file does without the driver's header, so that one signature can serve for all.
#include <algorithm>
#include <cstdint>
#include <string_view>

#include "gpu.h"
#include "record/cuda/table.h"

enum cudaError_enum : unsigned;
namespace test_driver {
cudaError_enum hidden_work();
}

namespace {

using Word = std::uint64_t;
constexpr int invalid_value = 1;
constexpr int not_found = 500;
constexpr Word per_thread_flag = 2;

thread_local Word last_arguments[11];

bool makes_object(std::string_view name) {
  return name.find("StreamCreate") != std::string_view::npos || name.starts_with("cuModuleLoad") ||
         name.starts_with("cuLibraryLoad") || name == "cuEventCreate" || name == "cuMemPoolImportFromShareableHandle";
}

int stand_in(std::string_view name, std::initializer_list<Word> arguments) {
  std::ranges::copy(arguments, last_arguments);
  if (makes_object(name)) {
    if (last_arguments[0] == 0) return invalid_value;
    static std::atomic<Word> next_handle{0x5000};
    *reinterpret_cast<Word*>(last_arguments[0]) = next_handle += 16;
  }
  return static_cast<int>(test_driver::hidden_work());
}

struct Row {
  std::string_view name;
  int version;
  bool per_thread;
  void* function;
};

}  // namespace

// Weak, so that a definition in another file takes its place.
#define STAND_IN(symbol)                                                                                         \
  [[gnu::weak]] int any_##symbol(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) asm(#symbol); \
  int any_##symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k) {     \
    return stand_in(#symbol, {a, b, c, d, e, f, g, h, i, j, k});                                                 \
  }
#define HOOK(name, suffix, ...) STAND_IN(name##suffix)
#define HOOK_PT(name, suffix, version, mode, ...) STAND_IN(name##suffix) STAND_IN(name##suffix##mode)
TALLYMEM_CUDA_TABLE(HOOK, HOOK_PT, HOOK)
#undef HOOK
#undef HOOK_PT

namespace {

#define HOOK(name, suffix, version, ...) {#name, version, false, reinterpret_cast<void*>(any_##name##suffix)},
#define HOOK_PT(name, suffix, version, mode, since, handler) \
  HOOK(name, suffix, version){#name, since, true, reinterpret_cast<void*>(any_##name##suffix##mode)},
const Row rows[] = {TALLYMEM_CUDA_TABLE(HOOK, HOOK_PT, HOOK)};

int private_alloc(Word pointer, Word bytes) { return any_cuMemAlloc_v2(pointer, bytes, 0, 0, 0, 0, 0, 0, 0, 0, 0); }
int future_alloc(Word bytes, Word pointer) { return private_alloc(pointer, bytes); }

}  // namespace

extern "C" const Word* test_driver_last_arguments() { return last_arguments; }

/// The latest version that is not after the one asked for, in its per-thread form if that is asked for and exists.
int look_up(const char* name, void** function, int version, Word flags) {
  if (name == nullptr || function == nullptr) return invalid_value;
  *function = nullptr;
  for (const Row& row : rows) {
    if (row.name == name && row.version <= version && (!row.per_thread || flags == per_thread_flag))
      *function = row.function;
  }
  if (*function == reinterpret_cast<void*>(any_cuMemAlloc_v2)) {
    if (test_driver::is_set("TEST_DRIVER", "private-addresses")) *function = reinterpret_cast<void*>(private_alloc);
    if (version >= test_driver::future_version) *function = reinterpret_cast<void*>(future_alloc);
  }
  return *function != nullptr ? 0 : not_found;
}
