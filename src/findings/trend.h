// Whether a series is still rising as the program's work goes on. Nothing here depends on how long anything took.
#pragma once

#include <optional>
#include <span>

#include "findings/thresholds.h"
#include "ledger/state.h"

namespace tallymem::findings {

using Profile = std::vector<ledger::Span>;

/// A rise of a series' floor: the level that it never again went below.
struct Trend {
  ledger::Measure measure;
  /// Where it began, was a quarter done, and last rose. The first quarter may be set-up.
  ledger::Progress first, settled, last;
  /// Since it was a quarter done.
  std::int64_t gain = 0;
  std::int64_t top = 0;
  /// It took only a slight part of all the work.
  bool is_brief = false;
  /// Each of its last three quarters had a share of the gain, or it rose after each wait.
  bool is_steady = false;
  /// Its later steps left clearly less than its earlier ones.
  bool is_slowing = false;
  bool is_doubling = false;
  bool is_followed_by_work = false;
  bool is_released = false;

  [[nodiscard]] bool is_in_steps() const { return measure != &ledger::Progress::processor; }
  [[nodiscard]] bool is_in_waits() const {
    return is_in_steps() && measure != &ledger::Progress::steps && measure != &ledger::Progress::launches;
  }
  /// In the series' unit, a second.
  [[nodiscard]] double rate_until(trace::Nanoseconds time) const {
    return static_cast<double>(gain) * 1e9 / static_cast<double>(std::max<trace::Nanoseconds>(time - settled.time, 1));
  }
};

/// Where the program's own work ended, or has got to.
ledger::Progress end_of_work(const ledger::State& state);

/// The work that a series is held against.
struct Course {
  explicit Course(const ledger::State& state)
      : history(state.work.history), began(state.work.began), end(end_of_work(state)) {}

  const ledger::Series& history;
  ledger::Progress began, end;
  std::int64_t least_steps = thresholds::least_steps;
  /// By how much the luck of sampling can move its level.
  std::int64_t noise = 0;
  /// How often it rose straight after a wait.
  std::int64_t rises_after_waits = 0;
  /// Deeper dips than this are only between temporaries.
  std::int64_t most_wander = INT64_MAX;
  /// Otherwise it is of objects that are all alike, and its pace is not held against a processor that may only spin.
  bool may_be_cache = true;
};

Profile sum_of(std::span<const Profile> parts);

std::optional<Trend> find_rise(Profile profile, const Course& course);

/// The program had gone on from the rise to wait for something, by the end of its trace.
inline bool has_come_to_rest(const Trend& trend, const ledger::State& state) {
  return state.work.is_at_rest || (!trend.is_in_steps() && state.progress.waits > trend.last.waits);
}

/// The highest level that it had for this part of the launches or of the waits, or with neither of the processor's
/// time.
std::int64_t level_kept(const ledger::Series& series, double part, const ledger::State& state);

}  // namespace tallymem::findings
