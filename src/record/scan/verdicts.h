// Collects what a scan finds of the allocations that the trace has, and writes that.
#pragma once

#include <bitset>

#include "record/core/text.h"
#include "record/host/chosen.h"
#include "record/scan/paths.h"

namespace tallymem::record::scan {

class Verdicts {
 public:
  Verdicts(Graph& graph, const Paths& paths);

  /// Where every block is recorded, about this many of those that are now pending get a verdict, each for several.
  void write_at_most(std::uint64_t count);

  [[nodiscard]] bool is_wanted(const Node& node) const {
    return node.extent != nullptr || is_recorded(node.start) || may_be_handle(node.start);
  }

  void add_reached(const Node& node, trace::Reach reach, PathId path);

  /// `first` is that of its structure.
  void add_lost(const Node& node, trace::Reach reach, const Node& first);

  /// Says of the last structure that it has more than its first block.
  void note_leads_on(const Node& first);

  /// False if the trace has no room for them.
  [[nodiscard]] bool write(const trace::Scan& scan);

 private:
  struct Handle {
    std::uint64_t block;
    trace::ObjectKey object;
  };

  [[nodiscard]] bool is_recorded(std::uint64_t block) const {
    return host::chosen::has(block) || (is_exact_ && is_among_written(block));
  }
  [[nodiscard]] bool is_among_written(std::uint64_t block) const {
    return (mix(mix(0, block), 0) & (weight_ - 1)) == 0;
  }
  [[nodiscard]] bool may_be_handle(std::uint64_t block) const {
    return handle_filter_[block / 16 % handle_filter_.size()];
  }
  void add(const Node& node, trace::Verdict verdict);
  void name_roots();

  Graph& graph_;
  const Paths& paths_;
  bool is_exact_;
  /// A power of 2.
  std::uint32_t weight_ = 1;
  List<Handle> handles_;
  std::bitset<1 << 16> handle_filter_;
  /// Until they are written, those that were reached have their path and size in place of a first block's.
  List<trace::Verdict> verdicts_;
};

/// Writes a file of verdicts, which may be none, with the record that ends them.
[[nodiscard]] bool write_scan(std::span<trace::Verdict> verdicts, trace::Scan scan);

}  // namespace tallymem::record::scan
