// A recorded path, put so that all which one holder keeps begins with the same steps.
#pragma once

#include <map>

#include "findings/held_by.h"
#include "ledger/pool_state.h"
#include "trace/dictionary.h"

namespace tallymem::findings {

struct KeeperStep : trace::Keeper {
  trace::KeeperId id{};
  /// Set on a step to one of many threads, tasks, roots or entries of a registry.
  Keeping crowd = Keeping::ordinary;
};

/// The step is to any one of many.
bool is_collection(const KeeperStep& step);

/// It is to a layer by its place among others, as in `layers[3]`.
bool is_index(const trace::Keeper& step);

/// It is from a `Queue`, asyncio's too, to its items.
bool is_into_queue(const trace::Keeper& step);

/// It is to a registry or a queue of a well-known library, and so has none of the program's names.
bool is_to_registry(const trace::Keeper& step);

class KeeperPaths {
 public:
  KeeperPaths(const trace::Dictionary& dictionary, const ledger::LookState& looks);

  /// Empty if nothing is known.
  [[nodiscard]] std::vector<KeeperStep> steps_of(trace::KeeperId keeper) const;

  [[nodiscard]] std::vector<Objects> objects_at(const KeeperStep& step) const;

  /// There are at least so many, and they were more at most of the looks that counted them.
  [[nodiscard]] bool is_crowding(const KeeperStep& step, std::int64_t least) const;

  /// Whether a look found more than one cycle that begins at an object of this class.
  [[nodiscard]] bool has_several_cycles(std::string_view type) const;

  /// At any look, which need not be the one that saw most of its items.
  [[nodiscard]] bool was_ever_reused(const trace::Keeper& cache) const;

 private:
  struct Counted {
    const trace::Keeper* kind;
    ledger::Population population;
  };

  void mark_root(std::vector<KeeperStep>& steps) const;
  void mark_registry(std::vector<KeeperStep>& steps) const;

  const trace::Dictionary& dictionary_;
  bool is_interactive_;
  std::multimap<trace::KeeperId, Counted> counted_;
};

}  // namespace tallymem::findings
