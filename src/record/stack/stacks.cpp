#include "record/stack/stacks.h"

#include <sys/auxv.h>
#include <ucontext.h>

#include <array>
#include <utility>

#include "record/core/dictionary.h"
#include "record/core/intern.h"
#include "record/core/text.h"
#include "record/stack/code_cache.h"

namespace tallymem::record {
namespace {

constinit InternTable<1 << 20> stacks;
constinit thread_local char own_storage;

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

/// Many stacks of one depth have their return addresses in the same places. Those can be read all at once, where a
/// walk must wait for each, and a stack that has been walked is then known by their hash.
struct StackReader::Shapes {
  static constexpr auto factors = [] {
    std::array<std::uint64_t, Memo::capacity + 1> odd{};
    for (std::size_t index = 0; index < odd.size(); ++index) odd[index] = mix(mix(mix(0, index + 1), 1), 2) | 1;
    return odd;
  }();

  struct Shape {
    const HookFrame* hook;
    std::uint64_t identity;
    std::uint32_t count;
    std::uint32_t offsets[Memo::capacity];

    [[nodiscard]] std::uint64_t hash(std::uint64_t generation) const {
      std::uint64_t sum = identity + generation * factors.back();
#pragma GCC unroll 4
      for (std::uint32_t index = 0; index < count; ++index)
        sum += *reinterpret_cast<const std::uint64_t*>(reinterpret_cast<const char*>(hook) + offsets[index]) *
               factors[index];
      return sum;
    }
  };
  struct Known {
    std::uint64_t hash;
    trace::StackId stack;
  };

  static constexpr std::size_t sets = 64, known_sets = 2048;
  Shape shapes[sets];
  Known known[known_sets][2];
  Memo last;
};

trace::StackId StackReader::read_often(const HookFrame* hook) {
  if (shapes_ == nullptr) shapes_ = map_array<Shapes>(1);
  if (shapes_ == nullptr) return read(hook);
  const std::uint64_t generation = code_generation.load(std::memory_order_relaxed);
  Shapes::Shape& shape =
      shapes_->shapes[mix(reinterpret_cast<std::uintptr_t>(hook), hook->return_address) % Shapes::sets];
  if (shape.hook == hook) {
    const std::uint64_t hash = shape.hash(generation);
    const auto& set = shapes_->known[(hash >> 40) % Shapes::known_sets];
    const Shapes::Known& known = set[static_cast<int>(set[1].hash == hash)];
    if (known.hash == hash) return known.stack;
  }
  const Memo& memo = shapes_->last;
  const trace::StackId stack = walk(hook, shapes_->last);
  if (memo.hook == nullptr || memo.count == 0 || !is_on_own_stack(hook, memo)) return stack;
  shape = {hook, reinterpret_cast<std::uintptr_t>(hook), memo.count};
  for (std::uint32_t index = 0; index < memo.count; ++index)
    shape.identity = mix(shape.identity, shape.offsets[index] = memo.offsets[index]);
  const std::uint64_t hash = shape.hash(memo.generation);
  auto& set = shapes_->known[(hash >> 40) % Shapes::known_sets];
  if (set[0].hash != hash) set[1] = std::exchange(set[0], {hash, stack});
  return stack;
}

/// A shape reads words that a walk might not, so they must stay mapped. A fiber's stack may not. A thread's own ends
/// just below its thread-local storage, and the first thread's just below its auxiliary vector.
bool StackReader::is_on_own_stack(const HookFrame* hook, const Memo& memo) const {
  constexpr std::uintptr_t near = 64 << 10;
  const auto start = reinterpret_cast<std::uintptr_t>(hook);
  const std::uintptr_t end = start + *std::max_element(memo.offsets, memo.offsets + memo.count);
  // The first thread's storage lies among other mappings.
  const std::uintptr_t top = is_first_thread_ ? getauxval(AT_RANDOM) : reinterpret_cast<std::uintptr_t>(&own_storage);
  return top - end < near && readable_start_ <= start + trace::page_bytes && end < readable_end_;
}

void StackReader::forget_readable() { readable_start_ = readable_end_ = 0; }

void StackReader::begin_thread(bool is_first) {
  is_first_thread_ = is_first;
  forget_readable();
  if (shapes_ == nullptr) return;
  for (Shapes::Shape& shape : shapes_->shapes) shape.hook = nullptr;
}

trace::StackId stack_of_one(std::uintptr_t return_address) {
  const trace::Frame frame = look_up_code(return_address).frame;
  return intern_stack({&frame, 1});
}

void forget_parent_stacks() {
  stacks.clear();
  forget_parent_modules();
}

}  // namespace tallymem::record
