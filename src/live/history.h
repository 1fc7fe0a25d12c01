#pragma once

#include <optional>
#include <vector>

#include "ledger/ids.h"

namespace tallymem::live {

using ledger::Bytes;
using trace::Nanoseconds;

struct Trend {
  /// In bytes a second.
  double rate = 0;
  /// It has risen evenly to new heights for a while, and still does. Only then may it be projected.
  bool is_steady = false;
  /// If so, the height from which to project it, and for how long it has risen.
  Bytes top = 0;
  double seconds = 0;
};

/// How a quantity has gone, with the lows and highs of its whole life. The older, the coarser.
class History {
 public:
  /// A time before the last counts as the last.
  void set(Nanoseconds time, Bytes level);

  [[nodiscard]] Bytes level() const { return level_; }
  [[nodiscard]] Trend trend(Nanoseconds now) const;
  [[nodiscard]] std::size_t size() const { return spans_.size(); }

 private:
  /// It lasts until the next one starts.
  struct Span {
    Nanoseconds start = 0;
    Bytes low = 0;
    Bytes high = 0;
    Nanoseconds high_at = 0;

    void absorb(const Span& later);
  };

  void thin_out(Nanoseconds now);
  [[nodiscard]] Span over(Nanoseconds from, Nanoseconds to) const;
  [[nodiscard]] bool has_paused(Nanoseconds from, Nanoseconds now) const;
  [[nodiscard]] std::optional<Trend> steady_rise(Nanoseconds window, Nanoseconds now) const;
  [[nodiscard]] double recent_rate(Nanoseconds now) const;

  std::vector<Span> spans_;
  std::size_t thin_at_ = 0;
  Bytes level_ = 0;
  Nanoseconds level_at_ = 0;
};

}  // namespace tallymem::live
