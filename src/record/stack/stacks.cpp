#include "record/stack/stacks.h"

#include <ucontext.h>

#include "record/core/dictionary.h"
#include "record/core/intern.h"
#include "record/core/text.h"
#include "record/stack/code_cache.h"

namespace tallymem::record {
namespace {

constinit InternTable<1 << 20> stacks;

/// The pages between two frames further apart than this are not checked one by one: it is another stack.
constexpr std::uintptr_t max_frame_bytes = 8 << 20;

/// The kernel copies the signal set in before it rejects the first argument.
bool page_is_readable(std::uintptr_t page) { return page != 0 && sys(SYS_rt_sigprocmask, -1, page, 0, 8) == -EINVAL; }

trace::StackId intern_stack(std::span<const trace::Frame> frames) {
  std::uint64_t hash = 1;
  for (const trace::Frame frame : frames) hash = mix(hash, static_cast<std::uint64_t>(frame));
  const auto [number, is_new] = stacks.intern(hash);
  const trace::StackId id{number};
  if (is_new)
    dictionary.add(trace::StackEntry{.id = id}, {reinterpret_cast<const char*>(frames.data()), frames.size_bytes()});
  if (number == 0) dictionary.note("The process has about a million distinct stacks; further ones are not kept.");
  return id;
}

}  // namespace

void StackReader::Memo::remember(std::uintptr_t address, std::uintptr_t word) {
  const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(hook);
  if (count >= capacity || offset > UINT32_MAX) {
    count = capacity + 1;
    return;
  }
  offsets[count] = static_cast<std::uint32_t>(offset);
  words[count++] = word;
}

bool StackReader::Memo::matches() const {
  // In the walk's order: each word is then one that a walk would read too.
  for (std::uint32_t index = 0; index < count; ++index) {
    if (*reinterpret_cast<const std::uintptr_t*>(reinterpret_cast<const char*>(hook) + offsets[index]) !=
        words[index]) {
      return false;
    }
  }
  return true;
}

class StackReader::Walk {
 public:
  Walk(StackReader& reader, Memo& memo)
      : reader_(reader),
        memo_(memo),
        sp_(reinterpret_cast<std::uintptr_t>(memo.hook + 1)),
        bp_address_(reinterpret_cast<std::uintptr_t>(&memo.hook->caller_bp)),
        return_address_(load(sp_ - 8)) {}

  /// 0 past the outermost frame.
  [[nodiscard]] std::uintptr_t return_address() const { return return_address_; }

  /// Whether the last words were read from a page in which no frame is known to lie.
  [[nodiscard]] bool has_strayed() const { return last_page_ > frame_page_; }

  /// Call when the return address has been found in a module.
  void confirm() { frame_page_ = last_page_; }

  void step(const FrameRule& rule) {
    if (rule.cfa == FrameRule::Cfa::signal_return) return leave_signal_handler();
    const std::uintptr_t cfa = find_cfa(rule);
    if (cfa <= sp_ || cfa - sp_ > max_frame_bytes) {
      return_address_ = 0;
      return;
    }
    if (rule.bp != FrameRule::Bp::kept) {
      bp_address_ = (rule.bp == FrameRule::Bp::stored_at_cfa ? cfa : bp()) + rule.bp_offset;
    }
    sp_ = cfa;
    return_address_ = load(cfa - 8);
  }

 private:
  std::uintptr_t find_cfa(const FrameRule& rule) {
    switch (rule.cfa) {
      case FrameRule::Cfa::from_sp:
        return sp_ + rule.cfa_offset;
      case FrameRule::Cfa::from_bp:
        return bp() + rule.cfa_offset;
      case FrameRule::Cfa::stored_at_bp:
        return load(bp() + rule.cfa_offset);
      default:
        return 0;
    }
  }

  void leave_signal_handler() {
    const std::uintptr_t registers = sp_ + offsetof(ucontext_t, uc_mcontext.gregs);
    bp_address_ = registers + REG_RBP * sizeof(greg_t);
    sp_ = load(registers + REG_RSP * sizeof(greg_t));
    // The interrupted instruction is the one before this "return address".
    return_address_ = load(registers + REG_RIP * sizeof(greg_t)) + 1;
  }

  /// Read only when a frame depends on it: elsewhere it is an ordinary register, whose changes would spoil the memo.
  std::uintptr_t bp() {
    if (bp_address_ != 0) bp_ = load(bp_address_);
    bp_address_ = 0;
    return bp_;
  }

  std::uintptr_t load(std::uintptr_t address) {
    if (!reader_.is_readable(address)) return 0;
    const std::uintptr_t word = *reinterpret_cast<const std::uintptr_t*>(address);
    memo_.remember(address, word);
    last_page_ = std::max(last_page_, address / trace::page_bytes);
    return word;
  }

  StackReader& reader_;
  Memo& memo_;
  std::uintptr_t sp_;
  std::uintptr_t bp_ = 0;
  std::uintptr_t bp_address_;
  std::uintptr_t frame_page_ = sp_ / trace::page_bytes;
  std::uintptr_t last_page_ = 0;
  std::uintptr_t return_address_;
};

bool StackReader::is_readable(std::uintptr_t address) {
  if (address % sizeof address != 0) return false;
  if (address >= readable_start_ && address < readable_end_) return true;
  const std::uintptr_t page = address & ~(trace::page_bytes - 1);
  if (!page_is_readable(page)) return false;
  // Grow the known range up to the page, if all between is readable too. Never down: that may be another fiber's stack.
  while (page >= readable_end_ && page - readable_end_ < max_frame_bytes && page_is_readable(readable_end_)) {
    readable_end_ += trace::page_bytes;
  }
  if (page < readable_start_ || page >= readable_end_) {
    readable_start_ = page;
    readable_end_ = page + trace::page_bytes;
  }
  return true;
}

trace::StackId StackReader::walk(const HookFrame* hook, Memo& memo) {
  memo.hook = hook;
  memo.generation = code_generation.load(std::memory_order_relaxed);
  memo.count = 0;
  std::size_t depth = 0;
  Walk walk(*this, memo);
  while (walk.return_address() > 1 && depth < trace::max_frames) {
    const Code code = look_up_code(walk.return_address());
    frames_[depth++] = code.frame;
    if (trace::module_of(code.frame) != trace::ModuleId{}) walk.confirm();
    walk.step(code.rule);
  }
  // What lies beyond the end of a fiber's stack may be unmapped before the next walk.
  if (walk.has_strayed()) forget_readable();
  if (walk.has_strayed() || memo.count > Memo::capacity) memo.hook = nullptr;
  return memo.stack = intern_stack({frames_, depth});
}

trace::StackId StackReader::read(const HookFrame* hook) {
  const std::uint64_t generation = code_generation.load(std::memory_order_relaxed);
  const std::size_t set = mix(reinterpret_cast<std::uintptr_t>(hook), hook->return_address) % sets;
  for (const Memo& memo : memos_[set]) {
    if (memo.hook == hook && memo.generation == generation && memo.matches()) return memo.stack;
  }
  const std::size_t way = next_way_[set];
  const trace::StackId stack = walk(hook, memos_[set][way]);
  if (memos_[set][way].hook != nullptr) next_way_[set] = static_cast<std::uint8_t>((way + 1) % ways);
  return stack;
}

void StackReader::forget_readable() { readable_start_ = readable_end_ = 0; }

trace::StackId stack_of_one(std::uintptr_t return_address) {
  const trace::Frame frame = look_up_code(return_address).frame;
  return intern_stack({&frame, 1});
}

void forget_parent_stacks() {
  stacks.clear();
  forget_parent_modules();
}

}  // namespace tallymem::record
