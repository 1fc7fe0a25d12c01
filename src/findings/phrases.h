// Sizes, times and counts as people read them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstdint>
#include <span>
#include <string>

#include "ledger/ids.h"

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

/// A size that may be an estimate: "about 381 MiB (±6%)", or from few samples "about 256 KiB (at most 2.03 MiB)".
inline std::string size_text(const ledger::Amount& amount) {
  if (amount.error() * 200 <= amount.bytes || amount.bytes <= 0)
    return (amount.variance > 0 ? "about " : "") + size_text(amount.bytes);
  if (amount.error() >= amount.bytes)
    return fmt::format("about {} (at most {})", size_text(amount.bytes), size_text(amount.bytes + amount.error()));
  return fmt::format("about {} (±{}%)", size_text(amount.bytes),
                     (100 * amount.error() + amount.bytes - 1) / amount.bytes);
}

/// A count that may be an estimate, which is then rounded to two figures.
inline std::string count_text(const ledger::Amount& amount) {
  if (amount.variance <= 0) return std::to_string(amount.count);
  std::int64_t unit = 1;
  while (amount.count / unit >= 100) unit *= 10;
  return fmt::format("some {}", (amount.count + unit / 2) / unit * unit);
}

inline std::string seconds_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds >= 100 ? 0 : seconds >= 10 ? 1 : seconds >= 0.1 ? 2 : 3);
}

/// From microseconds to days.
inline std::string duration_text(std::uint64_t nanoseconds) {
  const double seconds = static_cast<double>(nanoseconds) / 1e9;
  if (nanoseconds < 1000) return "less than 1 µs";
  if (seconds < 0.1)
    return seconds < 0.001 ? fmt::format("{:.0f} µs", seconds * 1e6) : fmt::format("{:.0f} ms", seconds * 1e3);
  return seconds < 600      ? seconds_text(seconds)
         : seconds < 36'000 ? fmt::format("{:.0f} min", seconds / 60)
                            : fmt::format("{:.0f} h", seconds / 3600);
}

/// "a stream", "an event", "an NCCL communicator".
inline std::string with_article(const std::string& noun) {
  return (noun.find_first_of("aeiouNO") == 0 || noun.starts_with("MPI") || noun.starts_with("FFTW") ? "an " : "a ") +
         noun;
}

/// "a", "a and b", "a, b and c".
inline std::string listed(std::span<const std::string> words) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  return fmt::format("{} and {}", fmt::join(words.first(words.size() - 1), ", "), words.back());
}

/// Cut in the middle to about `width` bytes.
inline std::string shortened(std::string_view text, std::size_t width) {
  if (text.size() <= width) return std::string(text);
  const auto continues_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; };
  std::size_t head = width * 2 / 3;
  std::size_t tail = text.size() - (width - head - 3);
  while (head > 0 && continues_character(text[head])) --head;
  while (tail < text.size() && continues_character(text[tail])) ++tail;
  return fmt::format("{}...{}", text.substr(0, head), text.substr(tail));
}

/// "1 site", "2 sites".
template <class Count>
std::string counted(Count count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun,
                     count == 1                                    ? ""
                     : noun.ends_with('s') || noun.ends_with("ch") ? "es"
                                                                   : "s");
}

inline std::string counted(const ledger::Amount& amount, std::string_view noun) {
  const std::string text = counted(amount.count, noun);
  return count_text(amount) + text.substr(text.find(' '));
}

}  // namespace tallymem::findings
