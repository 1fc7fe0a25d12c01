// Sizes and counts as people read them.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <string>

namespace tallymem::findings {

/// To three figures, in binary units.
inline std::string size_text(double bytes) {
  constexpr const char* units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; std::abs(bytes) >= 1023.5 && unit + 1 < std::size(units); ++unit) bytes /= 1024;
  const double size = std::abs(bytes);
  const int decimals = bytes == std::round(bytes) || unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", bytes, decimals, units[unit]);
}
inline std::string size_text(std::int64_t bytes) { return size_text(static_cast<double>(bytes)); }

inline std::string seconds_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds >= 100 ? 0 : seconds >= 10 ? 1 : seconds >= 0.1 ? 2 : 3);
}

/// "1 site", "2 sites".
template <class Count>
std::string counted(Count count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun,
                     count == 1                                    ? ""
                     : noun.ends_with('s') || noun.ends_with("ch") ? "es"
                                                                   : "s");
}

}  // namespace tallymem::findings
