// What is kept of one run at one moment, to be compared with another.
#pragma once

#include <array>
#include <map>
#include <span>

#include "compare/places.h"
#include "ledger/balance.h"
#include "report/report.h"

namespace tallymem::compare {

using ledger::Amount;
using ledger::Bytes;

/// A site, or a row of the balance that has none.
struct Entry {
  trace::Space space{};
  /// The name of a kind of holding, or "unexplained" or "not-itemised".
  std::string kind;
  std::string owner;
  std::string call;
  std::string library;
  std::optional<Place> place;
  friend auto operator<=>(const Entry&, const Entry&) = default;
};

struct Stock {
  Amount amount;
  std::optional<trace::SourceFrame> site;
  /// "at solver.cu:88 in refine()", or empty.
  std::string where;
};

using Stocks = std::map<Entry, Stock>;

void add(Stocks& stocks, const Entry& entry, const Stock& stock);

struct Process {
  trace::Image image;
  /// All but what only a census of the host finds.
  Stocks stocks;
  Places places;
  /// On the host: the census of that moment if it has one, and the highest figures if the moment is the peak.
  std::optional<ledger::Residence> census;
  Bytes allocated_peak = 0;
  Bytes resident_peak = 0;
  /// Its host has a balance at that moment, if only an empty one.
  bool has_moment = true;
  bool is_complete = true;
  bool uses_device = false;
  bool has_figure = false;
  bool had_failure = false;
  bool runs_python = false;
};

struct Side {
  std::string path;
  report::At at;
  std::vector<report::Run> runs;
  /// No run or process had to be left out.
  bool is_whole = true;
  bool lacks_ended_processes = false;
  bool is_shared = false;
  std::vector<Process> processes;
  std::vector<findings::Finding> findings;

  [[nodiscard]] bool lacks_events() const {
    return !is_whole || !std::ranges::all_of(processes, &Process::is_complete);
  }
};

inline bool have_same_names(const Side& one, const Side& other) {
  return one.path == other.path || !(one.is_shared || other.is_shared);
}

/// With every site that holds anything, however many they are.
Process take_stock(const trace::Image& image, const findings::Subject& subject, const trace::SymbolTable& symbols,
                   std::span<const ledger::Balance> balances);

std::optional<Place> place_of(const findings::Origin& origin);

}  // namespace tallymem::compare
