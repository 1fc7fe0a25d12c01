#include "live/history.h"

#include <algorithm>
#include <array>

namespace tallymem::live {
namespace {

constexpr Nanoseconds second = 1'000'000'000;
constexpr Nanoseconds tick = second / 20;
/// A span is at most this part of its age.
constexpr Nanoseconds age_to_span = 32;

/// A rise must have lasted a quarter of the quantity's life, within these bounds: a new phase is no leak.
constexpr Nanoseconds least_window = 4 * second;
constexpr Nanoseconds long_enough = 60 * second;

/// By how much a sample or a step may be late.
constexpr Nanoseconds lateness = 3 * second / 10;

double per_second(Bytes bytes, Nanoseconds time) {
  return time == 0 ? 0 : static_cast<double>(bytes) * second / static_cast<double>(time);
}

}  // namespace

void History::Span::absorb(const Span& later) {
  low = std::min(low, later.low);
  if (later.high <= high) return;
  high = later.high;
  high_at = later.high_at;
}

void History::set(Nanoseconds time, Bytes level) {
  if (!spans_.empty() && level == level_) return;
  time = std::max(time, level_at_);
  const Span point{time, level, level, time};
  if (!spans_.empty() && time < spans_.back().start + tick) {
    spans_.back().absorb(point);
  } else {
    if (!spans_.empty() && spans_.back().low != spans_.back().high)
      spans_.push_back({spans_.back().start + tick, level_, level_, level_at_});
    spans_.push_back(point);
    if (spans_.size() > thin_at_) thin_out(time);
  }
  level_ = level;
  level_at_ = time;
}

void History::thin_out(Nanoseconds now) {
  std::size_t kept = 0;
  for (std::size_t index = 1; index < spans_.size(); ++index) {
    const Nanoseconds end = index + 1 < spans_.size() ? spans_[index + 1].start : now;
    if (end - spans_[kept].start < (now - end) / age_to_span) {
      spans_[kept].absorb(spans_[index]);
    } else {
      spans_[++kept] = spans_[index];
    }
  }
  spans_.resize(kept + 1);
  thin_at_ = 2 * spans_.size();
}

History::Span History::over(Nanoseconds from, Nanoseconds to) const {
  auto span = std::ranges::upper_bound(spans_, from, {}, &Span::start);
  if (span != spans_.begin()) --span;
  Span all = *span;
  for (++span; span != spans_.end() && span->start <= to; ++span) all.absorb(*span);
  // The last span holds only for its tick, and the level after that.
  return from >= spans_.back().start + tick ? Span{from, level_, level_, level_at_} : all;
}

/// Whether the last new height is much longer ago than those before it were apart.
bool History::has_paused(Nanoseconds from, Nanoseconds now) const {
  Span highest = over(from, from);
  Nanoseconds longest = 0;
  for (const Span& span : spans_) {
    if (span.start <= from || span.high <= highest.high) continue;
    longest = std::max(longest, span.high_at - highest.high_at);
    highest = span;
  }
  return now - highest.high_at > 2 * longest + lateness;
}

std::optional<Trend> History::steady_rise(Nanoseconds window, Nanoseconds now) const {
  const Nanoseconds from = now - window;
  std::array<Span, 4> quarters;
  for (std::size_t index = 0; index < quarters.size(); ++index)
    quarters[index] = over(from + window / 4 * index, index == 3 ? now : from + window / 4 * (index + 1));
  const Span& first = quarters.front();
  const Span& last = quarters.back();
  const Bytes rise = last.high - first.high;
  for (std::size_t index = 1; index < quarters.size(); ++index) {
    const Bytes step = quarters[index].high - quarters[index - 1].high;
    if (step <= 0 || step < rise / 8 || quarters[index].low <= quarters[index - 1].low) return std::nullopt;
  }
  const bool slows_down = 5 * (last.high - quarters[2].high) < 2 * (quarters[1].high - first.high);
  const bool floor_follows = 2 * (last.low - first.low) >= rise;
  // Each tooth of a saw is a steady rise. One that has lasted twice as long as all before it is no tooth.
  const Nanoseconds born = spans_.front().start;
  const bool is_new = first.high >= over(born, from).high || window >= 2 * (from - born);
  if (slows_down || !floor_follows || !is_new || has_paused(now - window / 2, now)) return std::nullopt;
  return Trend{per_second(rise, last.high_at - first.high_at), true, last.high};
}

/// What the lows and the highs have both moved by, so that a single step or a quick sawtooth has no rate.
double History::recent_rate(Nanoseconds now) const {
  const Nanoseconds third = std::min(now - spans_.front().start, least_window) / 3;
  if (third < lateness) return 0;
  const Span early = over(now - 3 * third, now - 2 * third);
  const Span middle = over(now - 2 * third, now - third);
  const Span late = over(now - third, now);
  const auto [least, most] =
      std::minmax({middle.low - early.low, middle.high - early.high, late.low - middle.low, late.high - middle.high});
  return per_second(least > 0 ? least : std::min<Bytes>(most, 0), third);
}

Trend History::trend(Nanoseconds now) const {
  if (spans_.empty()) return {};
  now = std::max(now, level_at_);
  // Centuries, beyond which a window would wrap around and never pass it.
  constexpr Nanoseconds greatest_age = Nanoseconds{1} << 63;
  const Nanoseconds age = std::min(now - spans_.front().start, greatest_age);
  std::optional<Trend> latest;
  for (Nanoseconds window = std::clamp(age / 4, least_window, long_enough); window <= age; window += window / 4) {
    const auto rise = steady_rise(window, now);
    if (!rise) continue;
    latest = latest.value_or(*rise);
    latest->seconds = static_cast<double>(window) / second;
  }
  return latest ? *latest : Trend{recent_rate(now)};
}

}  // namespace tallymem::live
