#include "record/stack/runtimes.h"

#include "record/core/dictionary.h"
#include "record/core/intern.h"
#include "record/core/text.h"
#include "record/route/module_index.h"

namespace tallymem::record {
namespace {

constinit InternTable<1 << 18> lines;

constexpr std::size_t max_function_bytes = 512;
Mutex text_mutex;
constinit Text<4096 + max_function_bytes> text;  // not on the stack, which may be small

}  // namespace

CodeRange CodeRange::around(std::uintptr_t address) {
  const auto found = find_module(address);
  return found ? CodeRange{found->start, found->end} : CodeRange{};
}

std::uint64_t fingerprint_of_runtimes() {
  std::uint64_t hash = hash_of(borrowed_stack.stack);
  if (const Interpreter* running = interpreter) hash = mix(hash, running->fingerprint());
  if (const Compiler* running = compiler) hash = mix(hash, static_cast<std::uint64_t>(running->top_level()));
  return hash;
}

void name_frame(trace::Frame frame, trace::Language language, std::string_view function, std::string_view file,
                int line) {
  function = {function.data(), std::min(function.size(), max_function_bytes)};
  const LockWithoutSignals lock(text_mutex);
  text.clear();
  text << function << file;
  dictionary.add(trace::SourceEntry{.line = line,
                                    .frame = frame,
                                    .function_length = static_cast<std::uint16_t>(function.size()),
                                    .language = language},
                 text.view());
}

trace::Frame frame_of_line(trace::Language language, std::string_view function, std::string_view file, int line) {
  const auto [number, is_new] = lines.intern(hash_text(file, mix(hash_text(function), static_cast<unsigned>(line))));
  const trace::Frame frame = trace::make_frame(trace::interpreted_module, number);
  if (is_new) name_frame(frame, language, function, file, line);
  return frame;
}

void forget_parent_lines() {
  lines.clear();
  text_mutex.reset();
}

Interleaving::Interleaving(std::span<trace::Frame> room, std::span<PlacedFrame> scratch) : room_(room) {
  const Interpreter* running = interpreter;
  if (running != nullptr) interpreted_ = running->frames(scratch);
  if (running != nullptr && !interpreted_.empty()) left_out_ = running->own_code;
}

void Interleaving::add_interpreted(std::uintptr_t end) {
  for (; !interpreted_.empty() && interpreted_.front().place < end; interpreted_ = interpreted_.subspan(1)) {
    room_[size_++] = interpreted_.front().frame;
    has_interpreted_ = true;
  }
}

void Interleaving::add(const Code& code, std::uintptr_t address, std::uintptr_t end) {
  if (has_borrowed_) return;
  if (compiler_ != nullptr && (code.rule.cfa == FrameRule::Cfa::signal_return || compiler_->is_busy_at(address)))
    is_safe_to_name_ = false;
  add_interpreted(end);
  // An exception may have ended that hook, and then another frame has its place.
  if (borrowed_stack.stack != trace::StackId{} && borrowed_stack.place + 2 * sizeof end == end &&
      CodeRange::around(address).has(reinterpret_cast<std::uintptr_t>(&name_frame))) {
    has_borrowed_ = true;
    return;
  }
  if (!left_out_.has(address) && size_ + interpreted_.size() + 1 < room_.size()) room_[size_++] = code.frame;
}

std::span<const trace::Frame> Interleaving::finish() {
  if (!has_borrowed_) add_interpreted(~std::uintptr_t{0});
  if (compiler_ != nullptr) compiler_->name(room_.first(size_), is_safe_to_name_);
  const trace::Frame last =
      has_borrowed_ ? trace::make_frame(trace::borrowed_stack_module, static_cast<std::uint64_t>(borrowed_stack.stack))
      : compiler_ != nullptr ? compiler_->top_level()
                             : trace::Frame{};
  if (last != trace::Frame{}) room_[size_++] = last;
  return room_.first(size_);
}

}  // namespace tallymem::record
