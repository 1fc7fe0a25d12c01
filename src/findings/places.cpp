#include "findings/places.h"

#include "findings/phrases.h"

namespace tallymem::findings {
namespace {

constexpr std::size_t function_width = 48;

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

}  // namespace

std::string short_name(const std::string& function) {
  constexpr std::string_view nested = "<locals>.";
  const std::size_t at = function.rfind(nested);
  return at == std::string::npos ? function : function.substr(at + nested.size());
}

std::string frame_text(const trace::SourceFrame& frame) {
  const std::string place = frame.line != 0 ? fmt::format("{}:{}", file_name(frame.file), frame.line)
                                            : fmt::format("{}+{:#x}", file_name(frame.module), frame.offset);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  std::string function = short_name(frame.function);
  for (std::size_t at = 0; (at = function.find(unnamed, at)) != std::string::npos;) function.erase(at, unnamed.size());
  const bool is_top_level = function == "<module>" || function == "top-level scope" || function == "macro expansion";
  return function.empty() || is_top_level ? place
                                          : fmt::format("{} in {}()", place, shortened(function, function_width));
}

std::string frames_text(std::span<const trace::SourceFrame> frames, std::size_t depth) {
  std::string text;
  for (std::size_t index = 0; index < std::min(depth, frames.size()); ++index) {
    text += (index == 0 ? "" : ", called from ") + frame_text(frames[index]);
  }
  return text;
}

std::string origin_text(const Origin& origin, std::size_t depth) {
  std::string text = origin.own.empty()
                         ? ""
                         : (origin.is_backward ? "in the backward pass for " : "at ") + frames_text(origin.own, depth);
  if (!origin.library.empty())
    return text.empty() ? "in " + origin.library : fmt::format("{}, through {}", text, origin.library);
  if (!text.empty()) return text;
  for (const trace::SourceFrame& frame : origin.stack) {
    const std::optional<Library> library = library_of(frame);
    if (!library || library->is != Library::Is::plumbing) return "at " + frame_text(frame);
  }
  return origin.stack.empty() ? "at an unknown place" : "at " + frame_text(origin.stack.front());
}

}  // namespace tallymem::findings
