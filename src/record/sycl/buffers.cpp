// sycl::buffer's header calls the exported class buffer_plain, whose one member is a std::shared_ptr to the runtime's
// object. That object takes over an allocator which the header made with `new`, and deletes it when it is destroyed.
#include <array>
#include <utility>

#include "record/host/backend.h"
#include "record/host/call.h"
#include "record/sycl/backend.h"

namespace tallymem::record::sycl {
namespace {

using Word = std::uintptr_t;

struct Plain {
  Word object;
  const struct {
    Word functions;
    std::atomic<int> uses;
  }* counts;
};

/// By how its mangled parameters start. The arguments are numbered after `this`.
struct Constructor {
  std::string_view parameters;
  std::size_t size;
  std::size_t allocator;
};
constexpr Constructor constructors[] = {{"mmRK", 0, 3},
                                        {"PvmmRK", 1, 4},
                                        {"PKvmmRK", 1, 4},
                                        {"RKSt10shared_ptrIKvEmmRK", 1, 4},
                                        {"RKSt8functionIFvPvEEmmRK", 1, 4}};

/// As a base class, which is how buffers call it.
constexpr std::string_view constructor_start = "_ZN4sycl3_V16detail12buffer_plainC2E";
constexpr const char* release_symbol = "_ZNK4sycl3_V16detail12buffer_plain13handleReleaseEv";

constexpr std::size_t release_row = std::size(constructors);
constinit Redirection redirections[release_row + 1]{};

void record_buffer(const Plain& buffer, std::size_t bytes, Word allocator, const HookFrame* frame) {
  Lane* lane = allocator != 0 ? current_lane() : nullptr;
  if (lane == nullptr) return;
  const Busy busy(*lane);
  trace::Acquire event{.key = buffer.object,
                       .bytes = bytes,
                       .launches = launches_so_far(),
                       .stack = lane->stacks.read(frame),
                       .call = dictionary.name("sycl::buffer"),
                       .device = trace::DeviceId::none,
                       .layer = trace::Layer::handle,
                       .kind = trace::Kind::sycl_buffer};
  lane->enclosure.announce(lane->writer, frame);
  event.head.time = now();
  lane->writer.write(event);
  host::follow(allocator);
  lane->writer.write(trace::Acquire{.head = event.head,
                                    .key = allocator,
                                    .parent = buffer.object,
                                    .device = trace::DeviceId::none,
                                    .layer = trace::Layer::heap,
                                    .kind = trace::Kind::hold});
}

template <std::size_t Row>
void on_construct(Plain* buffer, Word a, Word b, Word c, Word d, Word e, Word f) {
  const Word arguments[] = {a, b, c, d, e};
  const Word allocator = *reinterpret_cast<const Word*>(arguments[constructors[Row].allocator]);
  reinterpret_cast<decltype(&on_construct<Row>)>(redirections[Row].real)(buffer, a, b, c, d, e, f);
  record_buffer(*buffer, arguments[constructors[Row].size], allocator, TALLYMEM_FRAME);
}

/// Each copy of a buffer calls it as it is destroyed.
void on_release(const Plain* buffer) {
  if (Lane* lane = buffer->counts != nullptr && buffer->counts->uses == 1 ? current_lane() : nullptr) {
    const Busy busy(*lane);
    trace::Release event{.key = buffer->object,
                         .stack = lane->stacks.read(TALLYMEM_FRAME),
                         .call = dictionary.name("~buffer"),
                         .layer = trace::Layer::handle};
    event.head.time = now();
    lane->writer.write(event);
  }
  reinterpret_cast<decltype(&on_release)>(redirections[release_row].real)(buffer);
}

template <std::size_t... Rows>
void hook(const LoadedModule& runtime, std::index_sequence<Rows...> /*rows*/) {
  const Word hooks[] = {reinterpret_cast<Word>(&on_construct<Rows>)...};
  for (Redirection& row : redirections) row = {release_symbol, reinterpret_cast<Word>(&on_release)};
  for (const Elf64_Sym& symbol : runtime.symbols()) {
    std::string_view name = runtime.name_of(symbol);
    if (!name.starts_with(constructor_start)) continue;
    name.remove_prefix(constructor_start.size());
    for (const std::size_t row : {Rows...}) {
      if (name.starts_with(constructors[row].parameters)) redirections[row] = {runtime.name_of(symbol), hooks[row]};
    }
  }
  // A version that lacks one of them may differ in other ways too.
  const bool is_known = std::ranges::count(redirections, release_symbol, &Redirection::symbol) == 1;
  if (!is_known || !redirect_exports(runtime, redirections))
    dictionary.note("This version of the SYCL runtime is not known, so its buffers are not judged.");
}

}  // namespace

void watch_runtime() {
  for (const link_map* map = first_module(); map != nullptr; map = map->l_next) {
    const LoadedModule module(*map);
    if (!module.soname().starts_with("libsycl.so")) continue;
    const Word release = module.function(release_symbol);
    if (release == 0 || release == reinterpret_cast<Word>(&on_release)) return;
    if (host::sees_deletes()) return hook(module, std::make_index_sequence<release_row>());
    return dictionary.note("SYCL's buffers are not judged, since that needs the heap to be recorded.");
  }
}

}  // namespace tallymem::record::sycl
