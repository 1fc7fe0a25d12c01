// For numbers that come from a trace, which may be any. Sums and products wrap around, by a flag to the compiler.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

namespace tallymem {

/// 0 unless the divisor is above 0.
template <std::integral T>
constexpr T quotient(T dividend, std::int64_t divisor) {
  return divisor > 0 ? dividend / static_cast<T>(divisor) : 0;
}

constexpr bool divides(std::int64_t divisor, std::int64_t dividend) { return divisor > 0 && dividend % divisor == 0; }

/// Without its fraction, and as near as the type can come. 0 for what is no number.
template <std::integral T>
constexpr T whole_number(double value) {
  using Range = std::numeric_limits<T>;
  if (value >= static_cast<double>(Range::max())) return Range::max();
  if (value > static_cast<double>(Range::min())) return static_cast<T>(value);
  return value < 0 ? Range::min() : 0;
}

/// Unlike `std::clamp`, it takes bounds that have crossed.
template <class T>
constexpr T bounded(T value, T least, T most) {
  return std::max(least, std::min(value, most));
}

}  // namespace tallymem
