// Where a scan begins. Those that name a variable come first, so that they get what they lead to.
#pragma once

#include "record/scan/flood.h"
#include "record/scan/snapshot.h"
#include "record/scan/stacks.h"

namespace tallymem::record::scan {

class Roots {
 public:
  Roots(Graph& graph, Flood& flood, Snapshot& snapshot);

  /// Static data, thread-local storage, stacks, registers, and all other memory that is not known to be a block, free,
  /// the allocator's own or the recorder's.
  void flood_from_live();

  /// Reads those and all that they have led to once more, for pointers that are out of line.
  void flood_from_unaligned();

  /// What the end of `main` has left: the frames that have returned, and the memory that destructors have freed.
  void flood_from_remains();

 private:
  void find_static_data();
  void find_the_rest();
  void flood_from(std::span<const Root> roots);
  void flood_from_excerpts();
  void flood_from_freed_tables();

  Graph& graph_;
  Flood& flood_;
  Snapshot& snapshot_;
  Stacks stacks_;
  List<Root> static_data_, rest_;
  /// What is left out of the rest.
  List<Span> covered_;
  PathId opaque_, drivers_;
};

}  // namespace tallymem::record::scan
