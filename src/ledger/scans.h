#pragma once

#include <unordered_map>

#include "ledger/holdings.h"

namespace tallymem::ledger {

/// Adds up each scan's verdicts by site.
class Scans {
 public:
  Scans(State& state, Holdings& holdings, Objects& objects)
      : state_(state), scans_(state.scans), holdings_(holdings), objects_(objects) {}

  void apply(const trace::Verdict& verdict);

  /// The thread that asks for a scan tells of it, and so does the scan as it ends.
  void apply(const trace::Scan& scan);

 private:
  Holding* find(trace::Layer layer, std::uint64_t key);
  void add_lost(Tally& tally, const trace::Verdict& verdict, const Amount& amount);
  void keep(SiteId site, Tally tally, const trace::Scan& scan);

  State& state_;
  ScanState& scans_;
  Holdings& holdings_;
  Objects& objects_;
  /// During a scan: by address, what has gone with its context.
  std::unordered_map<std::uint64_t, Holding> swept_;
};

}  // namespace tallymem::ledger
