#pragma once

#include <cstdint>
#include <span>

#include "record/core/vector.h"

namespace tallymem::record::scan {

struct Range {
  std::uint64_t start;
  /// 0 in a free slot.
  std::uint64_t bytes;
  /// Of memory on a device: the count of `devices::unread_uses` when it was made.
  std::uint32_t unread_uses;
  bool is_drivers;
  /// The program knows it by its address, so it is lost if nothing points into it.
  bool is_judged;
  bool is_pinned;
  bool is_managed;
  bool was_copied;
  bool was_argument;
  bool is_overwritten;

  [[nodiscard]] std::uint64_t end() const { return start + bytes; }
};

/// Ranges of addresses that do not overlap, in a treap. The caller keeps other threads out.
class Ranges {
 public:
  /// False if there is no memory for it.
  [[nodiscard]] bool add(const Range& range);

  /// The last that has any of these addresses, or null. Good until the next change.
  Range* overlapping(std::uint64_t start, std::uint64_t bytes = 1);

  void erase(std::uint64_t start);

  /// Takes these addresses out of all that have them, and passes each part that goes to `gone`.
  template <class Gone>
  void cut(std::uint64_t start, std::uint64_t bytes, Gone gone) {
    const std::uint64_t end = start + bytes;
    for (const Range* found = nullptr; (found = overlapping(start, bytes)) != nullptr;) {
      const Range whole = *found;
      erase(whole.start);
      if (whole.start < start) static_cast<void>(add(part_of(whole, whole.start, start)));
      if (whole.end() > end) static_cast<void>(add(part_of(whole, end, whole.end())));
      gone(part_of(whole, std::max(whole.start, start), std::min(whole.end(), end)));
    }
  }

  /// In no order. It follows no link, so it serves in a snapshot that was taken in the middle of a change.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Node& node : nodes_) {
      if (node.range.bytes != 0) visit(node.range);
    }
  }

  /// For a forked child, in which a change may have been left half done.
  void clear() { *this = {}; }

 private:
  /// One more than a node's index, and 0 for none.
  using Link = std::uint32_t;
  struct Node {
    Range range;
    Link children[2];
  };

  static Range part_of(Range range, std::uint64_t start, std::uint64_t end) {
    range.start = start;
    range.bytes = end - start;
    return range;
  }
  Node& at(Link link) { return nodes_[link - 1]; }
  Link& towards(Link link, std::uint64_t start) {
    return at(link).children[static_cast<int>(at(link).range.start < start)];
  }
  std::uint64_t priority(Link link);

  Vector<Node> nodes_;
  Link root_ = 0;
  Link first_free_ = 0;
};

}  // namespace tallymem::record::scan
