// How a block was first reached: from which root, and through which fields of the first few blocks on the way.
#pragma once

#include "record/scan/graph.h"

namespace tallymem::record::scan {

/// Memory that is read whether or not anything leads to it.
struct Source {
  trace::Anchor anchor;
  /// An address in its module: for a frame or a register, the one that the call will return to.
  std::uint64_t code;
  /// What a pointer's place counts from: the start of thread-local storage, or a canonical frame address.
  std::uint64_t origin;
  std::uint64_t stack_pointer, frame_pointer;
  int register_number;
  bool is_drivers;
  /// Calls that have returned left it, which may have been the driver's or a library's.
  bool is_stale;
};

using PathId = std::uint32_t;

class Paths {
 public:
  /// A path that has yet to leave the source.
  PathId begin(const Source& source) {
    sources_.add(source);
    return add(
        {.source = static_cast<std::uint32_t>(sources_.size() - 1), .is_open = source.anchor != trace::Anchor::opaque});
  }

  /// The path to a node, to which a pointer leads that was itself reached by `from`.
  PathId extend(PathId from, const Pointer& pointer) { return paths_[from].is_open ? lengthen(from, pointer) : from; }

  /// Call before the block that a path has led to is read. A large one is an array, whose elements need no telling
  /// apart.
  void on_block(PathId id, std::uint64_t bytes) {
    if (bytes > largest_structure && !is_at_source(id)) paths_[id].is_open = false;
  }

  [[nodiscard]] const Source& source_of(PathId id) const { return sources_[paths_[id].source]; }
  [[nodiscard]] bool is_at_source(PathId id) const { return paths_[id].length == 0; }
  [[nodiscard]] std::size_t size() const { return paths_.size(); }

  /// For a path that has left its source. `base` is where the source's module is loaded.
  [[nodiscard]] trace::RootPlace place_of(PathId id, std::uint64_t base) const;

 private:
  static constexpr std::uint64_t largest_structure = 4096;

  struct Path {
    /// Where its last pointer lies, and what that points to.
    std::uint64_t where, address;
    PathId before;
    std::uint32_t source;
    std::uint8_t length;
    /// It may get more steps.
    bool is_open;
  };

  PathId add(const Path& path) {
    paths_.add(path);
    return static_cast<PathId>(paths_.size() - 1);
  }
  PathId lengthen(PathId from, const Pointer& pointer);

  List<Source> sources_;
  List<Path> paths_;
};

}  // namespace tallymem::record::scan
