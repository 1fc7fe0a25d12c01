#include "record/pools/blocks.h"

#include <utility>

#include "record/nvtx/backend.h"
#include "record/pools/backend.h"
#include "record/python/backend.h"

namespace tallymem::record::pools {
namespace {

struct Row {
  /// The start of a library's name, or a part of an extension's path.
  std::string_view soname, path;
  void (*hook)(const LoadedModule&);
  bool is_hooked;
};

constinit Row rows[] = {
    {"libc10.so", "", hook_torch_allocator},
    {"libtorch_cpu.so", "", hook_torch_pinned},
    {"libtorch_cpu.so", "", hook_autograd},
    {"", "/cupy/cuda/memory.", [](const LoadedModule& module) { hook_cupy(module, false); }},
    {"", "/cupy/cuda/pinned_memory.", [](const LoadedModule& module) { hook_cupy(module, true); }},
};

}  // namespace

void acquire(Framework& framework, std::uintptr_t key, std::uintptr_t address, std::size_t bytes,
             const HookFrame* frame) {
  Lane* lane = current_lane();
  if (lane == nullptr) return;
  const Busy busy(*lane);
  trace::Acquire event{.key = key,
                       .bytes = bytes,
                       .parent = address,
                       .launches = launches_so_far(),
                       .stack = lane->stacks.read(frame),
                       .call = framework.name.id(framework.block),
                       .device = trace::DeviceId::none,
                       .layer = trace::Layer::pooled,
                       .kind = trace::Kind::tensor};
  nvtx::write_counts(lane->writer);
  event.head.time = now();
  lane->writer.write(event);
  python::on_acquired(event.head.time);
}

void release(std::uintptr_t key) {
  if (Lane* lane = host::lane_to_release()) {
    lane->writer.write(trace::Release{.head = {.time = now()},
                                      .key = key,
                                      .layer = trace::Layer::pooled,
                                      .in_backward = static_cast<std::uint8_t>(is_in_backward())});
  }
}

void watch_frameworks() {
  for (const link_map* map = first_module(); map != nullptr; map = map->l_next) {
    const LoadedModule module(*map);
    const std::string_view soname = module.soname(), path = map->l_name;
    for (Row& row : rows) {
      const bool is_its =
          row.path.empty() ? soname.starts_with(row.soname) : path.find(row.path) != std::string_view::npos;
      if (is_its && !std::exchange(row.is_hooked, true)) row.hook(module);
    }
  }
}

void forget_parent() { forget_parent_graphs(); }

}  // namespace tallymem::record::pools
