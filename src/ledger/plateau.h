#pragma once

#include <algorithm>
#include <array>

#include "ledger/ids.h"

namespace tallymem::ledger {

/// The most that a quantity has kept up for a second on end, and its mean, in bounded space.
struct Plateau {
  static constexpr trace::Nanoseconds slice = 250'000'000;
  static constexpr std::size_t slices = 4;

  Bytes level = 0;
  trace::Nanoseconds began = 0;
  trace::Nanoseconds since = 0;
  double area = 0;
  /// The lowest level in the present slice of time, and in those before it.
  Bytes low = 0;
  std::array<Bytes, slices> lows{};
  Bytes sustained = 0;

  void set(trace::Nanoseconds time, Bytes to) {
    if (began == 0) began = since = time;
    if (time > since) {
      for (auto left = std::min<std::uint64_t>(time / slice - since / slice, slices + 1); left != 0; --left) {
        std::shift_left(lows.begin(), lows.end(), 1);
        lows.back() = low;
        sustained = std::max(sustained, *std::min_element(lows.begin(), lows.end()));
        low = level;
      }
      area += static_cast<double>(level) * static_cast<double>(time - since);
      since = time;
    }
    level = to;
    low = std::min(low, to);
  }

  [[nodiscard]] double mean() const { return since > began ? area / static_cast<double>(since - began) : 0; }

  friend bool operator==(const Plateau&, const Plateau&) = default;
};

}  // namespace tallymem::ledger
