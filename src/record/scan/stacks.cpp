#include "record/scan/stacks.h"

#include "record/route/loaded_module.h"
#include "record/route/module_index.h"
#include "record/scan/driver_heap.h"
#include "record/scan/ending.h"
#include "record/stack/frame_rule.h"

namespace tallymem::record::scan {
namespace {

using trace::Anchor;

/// A function may use so much below its stack pointer.
constexpr std::uint64_t red_zone = 128;

/// Of glibc's record of a thread, which ends the thread's stack and begins with pointers to itself and to its storage.
constexpr std::uint64_t record_alignment = 64, record_bytes = 2304, to_id = 720, own_pointers = 16;
constexpr std::int32_t joined = -1;

constexpr std::uint64_t largest_guard = 64 << 10, least_stack = 16 << 10;
constexpr std::size_t most_frames = 1024;

bool is_recorders(std::uint64_t address) {
  const auto own = find_module(reinterpret_cast<std::uintptr_t>(tallymem_after_main));
  return own && Span{own->start, own->end}.has(address);
}

bool is_c_librarys(std::uint64_t address) {
  const auto module = find_module(address);
  const std::string_view path = module ? module->map->l_name : "";
  return path.ends_with("/libc.so.6") || path.ends_with("/libpthread.so.0");
}

class Reader {
 public:
  explicit Reader(const MemoryMap& memory) : memory_(memory) {}

  Stacks read(std::span<const Thread> threads) && {
    for (const Thread& thread : threads) {
      if (thread.state == Thread::State::stopped || thread.state == Thread::State::asking) add(thread);
    }
    const Thread& asking = threads.front();
    if (id_in(asking.registers.fs_base) == asking.id) add_ended_threads();
    return stacks_;
  }

 private:
  [[nodiscard]] std::int32_t id_in(std::uint64_t record) const {
    return memory_.is_readable(record, record_bytes) ? static_cast<std::int32_t>(word_at(record + to_id)) : 1;
  }

  /// The record has its stack's start and size side by side, at a place that differs between releases.
  [[nodiscard]] Span stack_of(std::uint64_t record) const {
    for (std::uint64_t at = record + to_id;
         memory_.is_readable(record, record_bytes) && at + 16 <= record + record_bytes; at += 8) {
      const std::uint64_t start = word_at(at), bytes = word_at(at + 8);
      // A small number before a pointer into the record, as the thread's id is, adds up to the same end.
      if (bytes >= least_stack && bytes < start && start < record && start + bytes - record <= least_stack)
        return {start, start + bytes};
    }
    const auto first = std::ranges::find_if(memory_.mappings(), &MemoryMap::Mapping::is_first_stack);
    return first != memory_.mappings().end() ? Span(*first) : Span{};
  }

  void add(const Thread& thread) {
    const user_regs_struct& registers = thread.registers;
    add_storage(registers.fs_base);
    const Span stack = stack_of(registers.fs_base);
    const bool is_asking = thread.state == Thread::State::asking;
    if (is_asking && main_frame.end != 0 && is_recorders(registers.rsp)) return add_after_main(stack);
    const auto [first, starter, outermost] = add_frames(thread);
    // On a fiber's stack, or one for signals, nothing is known of how much of its own is live. That may lie within it.
    if (!stack.has(registers.rsp) || !is_c_librarys(starter)) return;
    add_dead({stack.start, registers.rsp - (is_asking ? 0 : red_zone)});
    if (driver_heap::is_in_module(first)) stacks_.drivers.add(stack);
  }

  void add_dead(Span span) {
    stacks_.dead.add(span);
    stacks_.ended.add({span, {.is_stale = true}});
  }

  void add_after_main(Span stack) {
    const auto [return_address, start, end] = main_frame;
    if (!stack.has(end)) return;
    if (Span{stack.start, end}.has(start))
      stacks_.ended.add({{start, end}, {Anchor::frame, return_address, end, start, end - 16}});
    add_dead({stack.start, end});
  }

  /// It lies just below the thread's record.
  void add_storage(std::uint64_t record) {
    const LoadedModule program(*first_module());
    for (const Elf64_Phdr& segment : program.segments()) {
      if (segment.p_type != PT_TLS || segment.p_align == 0) continue;
      const std::uint64_t start = record - (segment.p_memsz + segment.p_align - 1) / segment.p_align * segment.p_align;
      stacks_.storage.add(
          {{start, record}, {Anchor::thread_storage, reinterpret_cast<std::uint64_t>(program.map().l_ld), start}});
    }
  }

  [[nodiscard]] std::uint64_t load(std::uint64_t address) const {
    return memory_.is_readable(address, 8) ? word_at(address) : 0;
  }

  [[nodiscard]] std::uint64_t find_end(const FrameRule& rule, std::uint64_t sp, std::uint64_t bp) const {
    return rule.cfa == FrameRule::Cfa::from_sp        ? sp + rule.cfa_offset
           : rule.cfa == FrameRule::Cfa::from_bp      ? bp + rule.cfa_offset
           : rule.cfa == FrameRule::Cfa::stored_at_bp ? load(bp + rule.cfa_offset)
                                                      : 0;
  }

  /// Gives the three outermost calls. The value of a register belongs to the innermost function that has
  /// saved its caller's, and what that saved to the next such function.
  std::array<std::uint64_t, 3> add_frames(const Thread& thread) {
    const user_regs_struct& registers = thread.registers;
    const unsigned long long* places[] = {&registers.rbx, &registers.rbp, &registers.r12,
                                          &registers.r13, &registers.r14, &registers.r15};
    const std::size_t first = stacks_.frames.size();
    std::uint64_t code = registers.rip + 1, sp = registers.rsp, bp = registers.rbp;
    std::array<std::uint64_t, 3> callers{};
    for (std::size_t depth = 0; depth < most_frames; ++depth) {
      const auto module = find_module(code - 1);
      const FrameLayout layout = module ? find_frame_layout(module->eh_frame_header, code - 1) : FrameLayout{};
      std::shift_left(callers.begin(), callers.end(), 1);
      callers[2] = code;
      const std::uint64_t end = find_end(layout.rule, sp, bp);
      if (end <= sp || !memory_.is_readable(sp, end - sp)) break;
      Source source{is_recorders(code) ? Anchor::opaque : Anchor::frame, code, end, sp, bp};
      source.is_drivers = driver_heap::is_in_module(code);
      std::uint64_t own_end = end;
      for (std::size_t index = 0; index < std::size(places); ++index) {
        if (layout.saved[index] == 0) continue;
        const auto value = reinterpret_cast<std::uint64_t>(places[index]);
        Source in_register = source;
        in_register.anchor = Anchor::in_register;
        in_register.register_number = FrameLayout::preserved[index];
        if (source.anchor == Anchor::frame) stacks_.frames.add({{value, value + 8}, in_register});
        own_end = std::clamp(end + layout.saved[index], sp, own_end);
        places[index] = reinterpret_cast<const unsigned long long*>(std::clamp(end + layout.saved[index], sp, end - 8));
      }
      if (source.anchor == Anchor::frame) stacks_.frames.add({{sp, own_end}, source});
      if (layout.rule.bp != FrameRule::Bp::kept)
        bp = load((layout.rule.bp == FrameRule::Bp::stored_at_cfa ? end : bp) + layout.rule.bp_offset);
      code = load((sp = end) - 8);
    }
    std::reverse(stacks_.frames.begin() + first, stacks_.frames.end());
    return callers;
  }

  void add_ended_threads() {
    const MemoryMap::Mapping* before = nullptr;
    for (const MemoryMap::Mapping& mapping : memory_.mappings()) {
      const bool has_guard = before != nullptr && before->end == mapping.start && !before->is_readable &&
                             before->end - before->start <= largest_guard;
      if (has_guard && mapping.is_anonymous && mapping.is_writable) add_if_ended(mapping);
      before = &mapping;
    }
  }

  /// The mapping may have run together with those above the stack.
  void add_if_ended(Span mapping) {
    std::uint64_t record = 0;
    memory_.for_each_written(mapping, [&](Span span) {
      for (std::uint64_t at = span.start; at < span.end && record == 0; at += record_alignment) {
        if (word_at(at) == at && word_at(at + own_pointers) == at) record = at;
      }
    });
    const Span stack = record != 0 && id_in(record) <= 0 ? stack_of(record) : Span{};
    if (!stack.has(record)) return;
    stacks_.dead.add({stack.start, record});
    // Until it is joined, the record has the thread's result.
    if (id_in(record) == joined) stacks_.dead.add({record + own_pointers, stack.end});
  }

  const MemoryMap& memory_;
  Stacks stacks_;
};

}  // namespace

Stacks read_stacks(const MemoryMap& memory, std::span<const Thread> threads) { return Reader(memory).read(threads); }

}  // namespace tallymem::record::scan
