// What the back ends of languages add to a native stack.
#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "record/stack/code_cache.h"
#include "trace/interpreter_format.h"

namespace tallymem::record {

inline constexpr std::size_t max_interpreted_frames = 176;

/// An interpreted frame, and an address within the native frame that runs it.
struct PlacedFrame {
  trace::Frame frame;
  std::uintptr_t place;
};

struct CodeRange {
  std::uintptr_t start;
  std::uintptr_t end;
  [[nodiscard]] bool has(std::uintptr_t address) const { return address - start < end - start; }

  /// Of the module that has this address. Empty if none has.
  static CodeRange around(std::uintptr_t address);
};

/// Keeps frames of its own for each thread.
struct Interpreter {
  /// Differs for any two states of this thread's frames, and is 0 if it has none.
  std::uint64_t (*fingerprint)();
  /// Innermost first.
  std::span<PlacedFrame> (*frames)(std::span<PlacedFrame> room);
  /// Says nothing that its frames do not.
  CodeRange own_code;
};

/// Makes native code that is in no module, and that keeps frame pointers.
struct Compiler {
  /// Whether a thread that is within this code may hold what `name` would wait for.
  bool (*is_busy_at)(std::uintptr_t address);
  /// Has such code named in the dictionary: now if that is safe, and otherwise with the next for which it is.
  void (*name)(std::span<const trace::Frame> frames, bool is_safe);
  /// The statement that it runs without compiling it, if any.
  trace::Frame (*top_level)();
};

inline constinit std::atomic<const Interpreter*> interpreter{};
inline constinit std::atomic<const Compiler*> compiler{};

/// Either is there, or a framework whose native stacks are as deep.
inline constinit std::atomic<bool> has_mixed_stacks{};

/// While a hook's frame is at `place`, this stack stands for that frame and all outside it.
struct BorrowedStack {
  trace::StackId stack;
  std::uintptr_t place;
};
inline constinit thread_local BorrowedStack borrowed_stack{};

/// All that decides this thread's stack beside its return addresses.
std::uint64_t fingerprint_of_runtimes();

/// Puts a line into the dictionary as the name of a frame.
void name_frame(trace::Frame frame, trace::Language language, std::string_view function, std::string_view file,
                int line);

/// The frame that stands for a line of an interpreted program.
trace::Frame frame_of_line(trace::Language language, std::string_view function, std::string_view file, int line);

void forget_parent_lines();

/// Builds one stack from a walk's frames and those of the runtimes.
class Interleaving {
 public:
  Interleaving(std::span<trace::Frame> room, std::span<PlacedFrame> scratch);

  /// `end` is where the frame ends on the stack.
  void add(const Code& code, std::uintptr_t address, std::uintptr_t end);

  [[nodiscard]] bool has_left_native_code() const { return has_borrowed_ || has_interpreted_; }

  std::span<const trace::Frame> finish();

 private:
  void add_interpreted(std::uintptr_t end);

  std::span<trace::Frame> room_;
  std::size_t size_ = 0;
  std::span<PlacedFrame> interpreted_;
  CodeRange left_out_{};
  const Compiler* compiler_ = compiler;
  bool is_safe_to_name_ = true;
  bool has_interpreted_ = false;
  bool has_borrowed_ = false;
};

}  // namespace tallymem::record
