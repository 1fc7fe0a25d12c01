#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ledger/state.h"

namespace tallymem::ledger {

/// One book at one moment.
struct Balance {
  struct Line {
    SiteId site;
    Amount amount;
  };

  BookId book = 0;
  trace::Nanoseconds time = 0;
  std::optional<Bytes> figure;
  Bytes total = 0;
  /// The sites that have bytes or live holdings, largest first. Their bytes add up to the total.
  std::vector<Line> lines;
  /// For the host, where there is a figure: what lies between it and the total.
  std::optional<Residence> residence;
  /// That census is of another moment.
  bool is_estimate = false;

  /// Below zero if the driver shows less than the lines do.
  [[nodiscard]] std::optional<Bytes> unexplained() const {
    Bytes explained = total;
    for (const auto& [kind, bytes] : residence ? std::span(residence->rows) : std::span<const std::pair<Kind, Bytes>>())
      explained += bytes;
    return figure ? std::optional(*figure - explained) : std::nullopt;
  }
};

/// How many of its first lines are told one by one. The host may have a million, and the rest count only in their rows.
std::size_t named_lines(const Balance& balance, const State& state);

/// By how much the host's holdings differ from those of its last census. What one site has lost does not offset what
/// another has gained, unless the luck of sampling may be all that moved them.
Bytes drift_since_census(const State& state);

/// Every book as it stands. The host's is as at its last census, here and at the end, unless it has changed much since
/// or the process has gone without one at its exit.
std::vector<Balance> balances_now(const State& state);

/// The host's book as it stands, however recent its last census, and so with no figure. There must be such a book.
Balance host_balance_now(const State& state);

/// What a site had when its book was last kept under a moment.
const Amount& amount_at(const Site& site, Moment moment, const State& state);

/// Each book at its own peak, at the last failed request, or at the end. A book is left out if it had no such moment,
/// except that one that was not torn down is given as it stands.
std::vector<Balance> balances_at(const State& state, Moment moment);

}  // namespace tallymem::ledger
