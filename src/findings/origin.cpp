#include "findings/origin.h"

#include <algorithm>
#include <utility>

namespace tallymem::findings {
namespace {

/// Between a stub and the launch stands a function with the kernel's name and line, unless it ended in a jump.
bool is_kernel_of(const trace::SourceFrame& stub, const trace::SourceFrame& caller) {
  std::string name = caller.function.substr(0, caller.function.find('<'));
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos) name.erase(0, scope + 2);
  // The stub is named after the kernel, mangled or not.
  return is_launch_stub(stub) && (stub.function.find(std::to_string(name.size()) + name) != std::string::npos ||
                                  stub.function.find("__device_stub_" + name) != std::string::npos);
}

std::vector<bool> find_own_frames(const std::vector<trace::SourceFrame>& stack) {
  std::vector<bool> own(stack.size());
  for (std::size_t index = 0; index < stack.size(); ++index) {
    const trace::SourceFrame& frame = stack[index];
    const auto is_named_in_module = [&](const trace::SourceFrame& other) {
      return other.module == frame.module && !other.function.empty();
    };
    // In a program that has symbols, code with none is that of a library linked into it.
    const bool is_linked_in =
        frame.function.empty() && frame.file.empty() && std::ranges::any_of(stack, is_named_in_module);
    const bool is_stub = is_launch_stub(frame) || (index > 0 && is_kernel_of(stack[index - 1], frame));
    own[index] = !is_foreign(frame) && !is_linked_in && !is_stub;
  }
  return own;
}

}  // namespace

FrameIdentity identity_of(const trace::SourceFrame& frame) {
  if (frame.line != 0) return {frame.file, frame.line, frame.function, 0};
  return {frame.module, 0, frame.function, frame.offset};
}

Origin::Identity Origin::identity() const {
  return {library, own.empty() ? FrameIdentity{} : identity_of(own.front())};
}

Origin origin_of(std::vector<trace::SourceFrame> stack) {
  Origin origin{.stack = std::move(stack)};
  const std::vector<bool> own = find_own_frames(origin.stack);
  bool in_first_library = true;
  for (std::size_t index = 0; index < own.size(); ++index) {
    if (own[index]) origin.own.push_back(origin.stack[index]);
    const Library* library = library_of(origin.stack[index]);
    if (library == nullptr || library->is == Library::Is::plumbing || !origin.own.empty()) continue;
    origin.interpreted |= library->is == Library::Is::interpreter;
    // The owner is the library that asked the driver.
    if (std::exchange(in_first_library, false) && library->is != Library::Is::interpreter) {
      origin.library = library->name;
      origin.by_allocator = library->is == Library::Is::allocator;
    }
  }
  return origin;
}

const Origin& Origins::operator[](trace::StackId stack) {
  auto found = known_.find(stack);
  if (found == known_.end())
    found = known_.emplace(stack, origin_of(trace::source_frames(stack, dictionary_, symbols_))).first;
  return found->second;
}

}  // namespace tallymem::findings
