#include "record/stack/code_cache.h"

#include <sys/auxv.h>

#include <bit>
#include <climits>

#include "record/core/dictionary.h"
#include "record/core/intern.h"
#include "record/core/text.h"
#include "record/route/loaded_module.h"
#include "record/route/module_index.h"
#include "record/stack/runtimes.h"

namespace tallymem::record {

constinit std::atomic<std::uint64_t> code_generation{1};

namespace {

/// Threads may write a slot at once. `check` ties the three words to one address, so a mixture reads as a miss.
struct Slot {
  std::atomic<std::uint64_t> check;
  std::atomic<std::uint64_t> rule;
  std::atomic<std::uint64_t> frame;
};

constexpr int slot_bits = 15;
Slot slots[1 << slot_bits];
constinit InternTable<1 << 14> modules;

Mutex path_mutex;
char path[PATH_MAX];

}  // namespace

/// The loader keeps a name as it was given, which may be relative to a folder that the program has since left.
std::string_view absolute_path(const ModuleSpan& found) {
  const char* name = found.map->l_name;
  if (*name == '/') return name;
  const auto read_link = [](const char* link) {
    return std::string_view(path, std::max(0L, sys(SYS_readlink, link, path, sizeof path)));
  };
  // The loader's address is not given when it is itself what was started, as in `ld.so PROGRAM`.
  if (*name == '\0' && getauxval(AT_BASE) != 0) return read_link("/proc/self/exe");

  // The kernel names each mapping by its range, and the module's first one ends on one of its segments' edges.
  const LoadedModule module(*found.map);
  for (const Elf64_Phdr& segment : module.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const std::uintptr_t end = module.base() + segment.p_vaddr + segment.p_filesz + trace::page_bytes - 1;
    char link[64] = "/proc/self/map_files/";
    char* at = link + std::strlen(link);
    at = std::to_chars(at, at + 16, found.start, 16).ptr;
    *at++ = '-';
    std::to_chars(at, at + 16, end & ~(trace::page_bytes - 1), 16);
    if (const std::string_view target = read_link(link); !target.empty()) return target;
  }
  return name;
}

namespace {

trace::ModuleId intern_module(const ModuleSpan& found) {
  const std::span build_id = LoadedModule(*found.map).build_id();
  const std::string_view build_id_text(reinterpret_cast<const char*>(build_id.data()), build_id.size());
  const auto write = [&](std::uint32_t number) {
    trace::ModuleEntry entry{.id = static_cast<trace::ModuleId>(number)};
    entry.build_id_length = static_cast<std::uint16_t>(std::min(build_id.size(), sizeof entry.build_id));
    std::copy_n(build_id.data(), entry.build_id_length, entry.build_id);
    const LockWithoutSignals lock(path_mutex);
    dictionary.add(entry, absolute_path(found));
  };
  return static_cast<trace::ModuleId>(modules.intern(hash_text(found.map->l_name, hash_text(build_id_text)), write));
}

Code read_code(std::uintptr_t return_address) {
  // The call itself lies before its return address, which may be past the end of the function.
  const std::uintptr_t instruction = return_address - 1;
  const auto found = find_module(instruction);
  if (!found) {
    constexpr FrameRule by_frame_pointer{16, -16, FrameRule::Cfa::from_bp, FrameRule::Bp::stored_at_cfa};
    return {compiler.load() != nullptr ? by_frame_pointer : FrameRule{},
            trace::make_frame({}, trace::offset_of(trace::Frame{return_address}))};
  }
  return {find_frame_layout(found->eh_frame_header, instruction).rule,
          trace::make_frame(intern_module(*found), return_address - found->map->l_addr)};
}

}  // namespace

Code look_up_code(std::uintptr_t return_address) {
  constexpr auto relaxed = std::memory_order_relaxed;
  Slot& slot = slots[return_address * 0x9e3779b97f4a7c15 >> (64 - slot_bits)];
  const std::uint64_t identity = mix(code_generation.load(relaxed) << trace::frame_module_shift, return_address);
  std::uint64_t rule = slot.rule.load(relaxed);
  std::uint64_t frame = slot.frame.load(relaxed);
  if (slot.check.load(relaxed) != (mix(rule, frame) ^ identity)) {
    const Code code = read_code(return_address);
    rule = std::bit_cast<std::uint64_t>(code.rule);
    frame = static_cast<std::uint64_t>(code.frame);
    slot.rule.store(rule, relaxed);
    slot.frame.store(frame, relaxed);
    slot.check.store(mix(rule, frame) ^ identity, relaxed);
  }
  return {std::bit_cast<FrameRule>(rule), trace::Frame{frame}};
}

void forget_parent_modules() {
  modules.clear();
  path_mutex.reset();
  forget_code();
}

}  // namespace tallymem::record
