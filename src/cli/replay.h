#pragma once

#include <functional>
#include <memory>

#include "findings/finding.h"
#include "ledger/balance.h"
#include "ledger/timeline.h"
#include "report/report.h"
#include "symbols/resolver.h"

namespace tallymem::cli {

/// One image, taken through the ledger.
struct Replayed {
  const trace::Run& run;
  /// With its ending as far as its events tell of that too.
  const trace::Image& image;
  const trace::SymbolTable& symbols;
  const findings::Subject& subject;
  /// At the moment asked for.
  std::span<const ledger::Balance> balances;
  /// The program took a snapshot then.
  bool is_snapshot;
  bool is_damaged;
  /// The time of its checkpoint, or 0.
  trace::Nanoseconds folded_until;
  /// Null unless it was asked for.
  const ledger::Timeline* timeline;
};

/// Replays the images of some runs side by side, one on each core.
class Replayer {
 public:
  /// The host's balance at a given second or the end is that of the last census, which tells more, unless it has
  /// changed by much since; or it has the sites of that very moment, and the census only if the total has hardly moved.
  enum class Census { recent, current };

  Replayer(std::span<const trace::Run> runs, symbols::Resolver& resolver, Census census = Census::recent);

  [[nodiscard]] std::size_t size() const { return images_.size(); }
  [[nodiscard]] std::size_t run_of(std::size_t image) const { return images_[image].run; }
  [[nodiscard]] const trace::SymbolTable& symbols_of(std::size_t run) const { return symbols_[run]; }

  /// Calls `visit` once for each image, with its number, from several threads. The ledger keeps the history of
  /// `address`, or with none of those that the image's faults and failed releases call into question.
  void replay(const report::At& at, std::optional<std::uint64_t> address,
              const std::function<void(std::size_t, const Replayed&)>& visit, std::size_t timeline_points = 0) const;

 private:
  struct Entry {
    std::size_t run;
    const trace::Image* image;
  };

  std::span<const trace::Run> runs_;
  Census census_;
  std::vector<trace::SymbolTable> symbols_;
  std::vector<Entry> images_;
};

}  // namespace tallymem::cli
