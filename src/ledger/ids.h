#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ledger/arithmetic.h"
#include "trace/format.h"

namespace tallymem::ledger {

using Bytes = std::int64_t;

// Indexes into the state's vectors.
using BookId = std::uint32_t;
using SiteId = std::uint32_t;
using HoldingId = std::uint32_t;
using ObjectId = std::uint32_t;
inline constexpr std::uint32_t no_id = ~0U;

struct Amount {
  Bytes bytes = 0;
  std::int64_t count = 0;
  /// Of the bytes, where they are estimated from a sample.
  std::int64_t variance = 0;

  Amount& operator+=(const Amount& more) {
    bytes += more.bytes;
    count += more.count;
    variance += more.variance;
    return *this;
  }
  Amount operator-() const { return {-bytes, -count, -variance}; }

  /// Chance alone seldom moves `bytes` by more, and about once in 200 times makes it higher by more.
  [[nodiscard]] Bytes noise() const { return std::llround(deviations * deviation()); }

  /// The truth lies within this of `bytes` about 99 times in 100. A sum that is low by chance has too low a variance
  /// as well, so this is the longer side of the score interval.
  [[nodiscard]] Bytes error() const {
    const double shift = deviations * std::min<double>(deviation(), trace::usual_sample_bytes) / 2;
    return std::llround(deviations * (shift + std::hypot(deviation(), shift)));
  }

  static constexpr double deviations = 2.5;
  [[nodiscard]] double deviation() const { return std::sqrt(static_cast<double>(std::max<std::int64_t>(variance, 0))); }

  friend bool operator==(const Amount&, const Amount&) = default;
};

struct Holder {
  SiteId site = 0;
  Amount amount;
  friend bool operator==(const Holder&, const Holder&) = default;
};

/// One call of the program's.
struct Deed {
  trace::Nanoseconds time = 0;
  trace::StackId stack{};
  trace::NameId call{};
  friend bool operator==(const Deed&, const Deed&) = default;
};

}  // namespace tallymem::ledger
