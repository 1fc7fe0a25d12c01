// What a report says, ready to be presented.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "findings/finding.h"
#include "ledger/state.h"
#include "trace/folder.h"

namespace tallymem::report {

using ledger::Amount;
using ledger::Bytes;
using ledger::row_of;

/// The moment at which balances are taken.
struct At {
  enum class Moment { peak, end, failure, second };
  Moment moment = Moment::peak;
  double seconds = 0;  // from the start of each run
};

/// All of one kind in a balance.
struct Row {
  ledger::Kind kind{};
  Amount amount;
  std::size_t sites = 0;
};

/// All of one kind that one line of source took with one call.
struct Site {
  ledger::Kind kind{};
  Amount amount;
  std::string call;
  findings::Origin origin;
  std::vector<findings::Caller> callers;
};

struct Balance {
  trace::Space space{};
  trace::DeviceId device{};
  ledger::Standing standing{};
  double seconds = 0;
  std::optional<Bytes> figure;
  Bytes explained = 0;
  /// Largest first. They add up to `explained`.
  std::vector<Row> rows;
  /// The largest only.
  std::vector<Site> sites;
  std::size_t smaller_sites = 0;
  /// The calls between which the row of shared bytes is shared.
  std::vector<std::string> sharers;

  [[nodiscard]] std::optional<Bytes> unexplained() const {
    return figure ? std::optional(*figure - explained) : std::nullopt;
  }
};

struct Device {
  trace::Device identity;
  std::optional<Bytes> observed;
  std::optional<Bytes> unexplained;  // at that moment
  Bytes peak = 0;                    // observed, or else the most that was recorded
};

struct Failure {
  ledger::Failure failure;
  std::string call;
  std::string error;
  double seconds = 0;
  findings::Origin origin;
};

struct Process {
  std::size_t run = 0;
  trace::Image image;
  bool complete = true;
  std::array<Bytes, trace::space_count> peaks{};
  std::vector<Device> devices;
  std::vector<Balance> balances;
  /// Requests first, and the latest first.
  std::vector<Failure> failures;
};

struct Run {
  std::filesystem::path folder;
  trace::RunInfo info;
};

struct Report {
  At at;
  /// No run or process had to be left out.
  bool whole = true;
  std::vector<Run> runs;
  std::vector<Process> processes;
  /// They know processes by their places above.
  std::vector<findings::Finding> findings;
  /// On what could not be seen, and why.
  std::vector<std::string> notes;
};

}  // namespace tallymem::report
