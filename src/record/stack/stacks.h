#pragma once

#include <cstdint>

#include "trace/format.h"

namespace tallymem::record {

/// The frame of a hook, from `__builtin_frame_address(0)`. It holds the caller's registers.
struct HookFrame {
  std::uintptr_t caller_bp;
  std::uintptr_t return_address;
};

/// Turns one thread's stack into an id in the dictionary. All zeros is a valid state.
class StackReader {
 public:
  /// The stack from the hook's caller outwards.
  trace::StackId read(const HookFrame* hook);

  /// The same, for a thread that comes by very many different stacks.
  trace::StackId read_often(const HookFrame* hook);

  /// The interpreted frames alone, or none.
  trace::StackId read_interpreted();

  /// Whether a word can be read without a fault. Wrong unwind tables must cost frames and not the program.
  bool is_readable(std::uintptr_t address);

  /// For a reader that may have served a thread which has ended.
  void begin_thread(bool is_first);

  /// For one whose thread ended in the middle of a walk.
  void forget_walks();

 private:
  /// A walk is decided by where it starts and by the words it reads. If those words are unchanged, so is the stack,
  /// and comparing them costs a fraction of walking again.
  template <std::size_t Capacity>
  struct Words {
    static constexpr std::size_t capacity = Capacity;
    const HookFrame* hook;
    std::uint64_t generation;
    trace::StackId stack;
    std::uint32_t count;  // beyond the capacity if the walk cannot be remembered
    std::uintptr_t end;   // the highest word that was read
    std::uint32_t offsets[capacity];
    std::uintptr_t words[capacity];

    void remember(std::uintptr_t address, std::uintptr_t word);
    [[nodiscard]] bool matches() const;
  };
  using Memo = Words<72>;
  template <class Kept>
  class Walk;
  template <class Kept, std::size_t Sets, std::size_t Ways>
  struct Shapes;
  using NativeShapes = Shapes<Memo, 64, 1>;
  struct Mixed;

  trace::StackId walk(const HookFrame* hook, Memo& memo);
  trace::StackId read_mixed(const HookFrame* hook);
  trace::StackId walk_mixed(const HookFrame* hook);
  template <class Table, class Otherwise>
  trace::StackId read_by_shape(Table& table, const HookFrame* hook, std::uint64_t fingerprint, Otherwise walk);
  template <class Kept>
  [[nodiscard]] bool is_on_own_stack(const HookFrame* hook, const Kept& memo) const;

  /// For when the memory that it has read may be gone.
  void forget_readable();

  static constexpr std::size_t sets = 8;
  static constexpr std::size_t ways = 6;

  NativeShapes* shapes_;
  Mixed* mixed_;
  bool is_first_thread_;
  std::uintptr_t readable_start_;
  std::uintptr_t readable_end_;
  std::uint8_t next_way_[sets];
  trace::Frame frames_[trace::max_frames];
  Memo memos_[sets][ways];
};

/// For a call of which only the return address was kept.
trace::StackId stack_of_one(std::uintptr_t return_address);

void forget_parent_stacks();

}  // namespace tallymem::record
