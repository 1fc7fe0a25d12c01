#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "findings/known_code.h"
#include "trace/symbol_table.h"

namespace tallymem::findings {

/// Equal for two frames on one line of source, or at one address where there are no lines.
using FrameIdentity = std::tuple<std::string, int, std::string, std::uint64_t>;
FrameIdentity identity_of(const trace::SourceFrame& frame);

/// Who is behind a stack.
struct Origin {
  std::vector<trace::SourceFrame> stack;
  /// The frames of the user's own code, innermost first. The first is the site.
  std::vector<trace::SourceFrame> own;
  /// The library that took the memory for itself, or empty.
  std::string library;
  /// The outermost driver or runtime between the site and the call, or empty.
  std::string_view runtime;
  const Scratch* scratch = nullptr;
  bool by_allocator = false;
  /// An interpreter or an installed application is at work, with no line of the user's own.
  bool interpreted = false;
  /// Of the site.
  trace::Language language = trace::Language::native;
  /// Between the site and the call, code was being imported or compiled; or autograd ran the site's backward pass.
  bool is_loading = false;
  bool is_backward = false;
  /// Every library between the site and the driver, innermost first.
  struct Passed {
    std::string name;
    std::string module;
  };
  std::vector<Passed> libraries;
  /// The outermost function of theirs or the driver's that has a name, or empty.
  std::string entry;

  [[nodiscard]] bool is_scripted() const { return interpreted || language != trace::Language::native; }

  /// Equal for two stacks that have the same library and site, even in different processes.
  using Identity = std::pair<std::string, FrameIdentity>;
  [[nodiscard]] Identity identity() const;
};

Origin origin_of(std::vector<trace::SourceFrame> stack);

/// The origins of one image's stacks.
class Origins {
 public:
  Origins(const trace::Dictionary& dictionary, const trace::SymbolTable& symbols)
      : dictionary_(dictionary), symbols_(symbols) {}

  /// Throws `Error` once they are beyond the limit.
  const Origin& operator[](trace::StackId stack);

 private:
  const trace::Dictionary& dictionary_;
  const trace::SymbolTable& symbols_;
  std::unordered_map<trace::StackId, Origin> known_;
  std::uint64_t bytes_ = 0;
};

}  // namespace tallymem::findings
