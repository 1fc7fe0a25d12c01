#include "findings/origin.h"

#include <algorithm>
#include <utility>

#include "findings/script_code.h"
#include "trace/error.h"
#include "trace/limits.h"

namespace tallymem::findings {
namespace {

using trace::Language;
using trace::SourceFrame;

bool has_author(const SourceFrame& frame, Author author) {
  return frame.language != Language::native && frame.line != 0 && author_of(frame) == author;
}

/// `nearest` is whose scripts count as the user's.
std::vector<bool> find_own_frames(const std::vector<SourceFrame>& stack, Author nearest) {
  std::vector<bool> own(stack.size());
  // From the outside in.
  bool has_met_lines = false;
  const SourceFrame* static_entry = nullptr;
  for (std::size_t index = stack.size(); index-- > 0;) {
    const SourceFrame& frame = stack[index];
    if (frame.language != Language::native) {
      own[index] = has_author(frame, nearest);
      has_met_lines = true;
      continue;
    }
    const auto is_named_in_module = [&](const SourceFrame& other) {
      return other.module == frame.module && !other.function.empty();
    };
    if (static_entry != nullptr && !frame.file.empty()) static_entry = nullptr;
    if (static_entry == nullptr && linked_library_of(frame)) static_entry = &frame;
    // In a program that has symbols, code with none is that of a library linked into it.
    const bool is_linked_in =
        (static_entry != nullptr && static_entry->module == frame.module) ||
        (frame.function.empty() && frame.file.empty() && std::ranges::any_of(stack, is_named_in_module));
    // The user's code has lines, so a shared library that has none is someone else's.
    const bool is_vendors = has_met_lines && frame.file.empty() && is_shared_library(frame.module);
    const bool is_stub = is_launch_stub(frame) || (index > 0 && is_kernel_of(stack[index - 1], frame));
    own[index] = !is_foreign(frame) && !is_linked_in && !is_vendors && !is_stub;
    has_met_lines |= own[index] && frame.line != 0;
  }
  return own;
}

void note_runtime(Origin& origin, const SourceFrame& frame, const std::optional<Library>& library) {
  if (origin.scratch == nullptr) origin.scratch = scratch_of(frame);
  if (library && library->is == Library::Is::plumbing && !library->name.empty()) origin.runtime = library->name;
}

/// `inner` is the frames within the site. The owner is the library that asked the driver: the first that has a row, or
/// else the first at all.
void name_libraries(Origin& origin, std::span<const SourceFrame> inner) {
  std::optional<Origin::Passed> unlisted;
  if (!inner.empty() && hands_out_memory(inner.back())) return;
  for (const SourceFrame& frame : inner) {
    const std::optional<Library> library = library_of(frame);
    note_runtime(origin, frame, library);
    if (!frame.function.empty() && !origin.interpreted && is_entry(frame)) origin.entry = frame.function;
    origin.is_loading |= is_loader(frame);
    origin.is_backward |= runs_backward(frame);
    if (frame.language != Language::native || (library && library->is == Library::Is::interpreter)) {
      origin.interpreted = true;
    } else if (!library) {
      if (!unlisted && !origin.interpreted && is_shared_library(frame.module))
        unlisted = {unlisted_library_name(frame.module), frame.module};
    } else if (library->is != Library::Is::plumbing && !origin.interpreted &&
               std::ranges::count(origin.libraries, library->name, &Origin::Passed::name) == 0) {
      if (origin.libraries.empty()) origin.by_allocator = library->is == Library::Is::allocator;
      origin.libraries.push_back({std::string(library->name), frame.module});
    }
  }
  if (origin.libraries.empty() && unlisted) origin.libraries.push_back(*unlisted);
  if (!origin.libraries.empty()) origin.library = origin.libraries.front().name;
}

std::size_t bytes_in(std::span<const SourceFrame> frames) {
  std::size_t bytes = frames.size_bytes();
  for (const SourceFrame& frame : frames) bytes += frame.function.size() + frame.file.size() + frame.module.size();
  return bytes;
}

}  // namespace

FrameIdentity identity_of(const SourceFrame& frame) {
  if (frame.line != 0) return {frame.file, frame.line, frame.function, 0};
  return {frame.module, 0, frame.function, frame.offset};
}

Origin::Identity Origin::identity() const {
  return {library, own.empty() ? FrameIdentity{} : identity_of(own.front())};
}

Origin origin_of(std::vector<SourceFrame> stack) {
  // The driver's calls of malloc pass through the recorder twice.
  if (stack.size() > 1 && stack.front().module.ends_with("/libtallymem-record.so")) stack.erase(stack.begin());
  Origin origin{.stack = std::move(stack)};
  for (SourceFrame& frame : origin.stack) frame.language = language_of(frame);
  // Julia's last frame is the statement that it was at, which the code compiled for that statement tells better.
  if (std::ranges::count_if(origin.stack, is_julias_top_level) > 1 && is_julias_top_level(origin.stack.back()))
    origin.stack.pop_back();
  const bool has_own_script =
      std::ranges::any_of(origin.stack, [](const SourceFrame& frame) { return has_author(frame, Author::user); });
  const std::vector<bool> own = find_own_frames(origin.stack, has_own_script ? Author::user : Author::application);
  for (std::size_t index = 0; index < own.size(); ++index) {
    if (own[index]) origin.own.push_back(origin.stack[index]);
  }
  name_libraries(origin, std::span(origin.stack).first(std::find(own.begin(), own.end(), true) - own.begin()));
  if (!origin.own.empty()) origin.language = origin.own.front().language;
  if (origin.language != Language::native) origin.interpreted = !has_own_script;
  return origin;
}

const Origin& Origins::operator[](trace::StackId stack) {
  if (const auto found = known_.find(stack); found != known_.end()) return found->second;
  Origin origin = origin_of(trace::source_frames(stack, dictionary_, symbols_));
  // A few bytes of a trace can borrow a stack of the longest names, any number of times.
  bytes_ += bytes_in(origin.stack) + bytes_in(origin.own);
  if (bytes_ > trace::limits::named_stack_bytes)
    throw BeyondLimit("a process",
                      fmt::format("{} GiB of stacks with their names", trace::limits::named_stack_bytes >> 30));
  return known_.emplace(stack, std::move(origin)).first->second;
}

}  // namespace tallymem::findings
