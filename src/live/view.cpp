#include "live/view.h"

#include <algorithm>

#include "findings/phrases.h"

namespace tallymem::live {
namespace {

using findings::size_text;

constexpr std::size_t max_holders = 12;
/// A forecast stands out when it is nearer than this.
constexpr double soon = 3600;

/// Slow rates are given by the minute or the hour.
std::string rate_text(double rate) {
  constexpr double least = 100 << 10;
  if (std::abs(rate) < 1) return "";
  const auto [factor, unit] = std::abs(rate) >= least        ? std::pair(1, "s")
                              : std::abs(rate) * 60 >= least ? std::pair(60, "min")
                                                             : std::pair(3600, "h");
  return fmt::format("{}{}/{}", rate > 0 ? "+" : "", size_text(rate * factor), unit);
}

Line row(const std::string& size, double rate, int depth, const std::string& what, Line::Tone tone = {}) {
  return {fmt::format("{:>10} {:>13}  {:{}}{}", size, rate_text(rate), "", 2 * depth, what), tone};
}

std::string forecast_text(double seconds) {
  return seconds < 1 ? "full now" : "full in " + span_text(seconds) + " at this rate";
}

Line heading(const Supply& supply) {
  std::vector<std::string> parts;
  if (supply.capacity != 0) {
    const std::string whole = (supply.is_limit ? "the job's limit of " : "") + size_text(supply.capacity);
    parts.push_back(supply.used ? fmt::format("{}% of {}", quotient(100 * *supply.used, supply.capacity), whole)
                                : whole);
  }
  if (supply.seconds_left) parts.push_back(forecast_text(*supply.seconds_left));
  const std::string& model = supply.users.front().account.model;
  return row(supply.used ? size_text(*supply.used) : "", supply.rate, 0,
             fmt::format("{}{}{}{}", supply.name, parts.empty() ? "" : ": ", fmt::join(parts, ", "),
                         model.empty() ? "" : " (" + model + ")"),
             supply.seconds_left.value_or(soon) < soon ? Line::Tone::warning : Line::Tone::heading);
}

/// The largest, but the one that grows fastest is never left out.
std::vector<Holder> chosen(const std::vector<Holder>& holders, std::size_t count) {
  count = std::min(count, holders.size());
  std::vector<Holder> shown(holders.begin(), holders.begin() + static_cast<std::ptrdiff_t>(count));
  const auto fastest = std::ranges::max_element(holders, {}, &Holder::rate);
  if (count != 0 && fastest->rate > 0 && fastest - holders.begin() >= std::ssize(shown)) shown.back() = *fastest;
  return shown;
}

}  // namespace

std::string warning_of(const std::vector<Supply>& supplies) {
  const auto left = [](const Supply& supply) { return supply.seconds_left.value_or(soon); };
  const auto first = std::ranges::min_element(supplies, {}, left);
  if (first == supplies.end() || left(*first) >= soon) return "";
  return fmt::format(" {} is {}.", first->name, forecast_text(left(*first)));
}

std::string span_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 48 * 3600 ? fmt::format("{:.1f} h", seconds / 3600) : fmt::format("{:.0f} days", seconds / 86400);
}

std::vector<Line> lines_of(const View& view, std::size_t holders) {
  std::vector<Line> lines;
  lines.reserve(view.notes.size());
  for (const std::string& note : view.notes) lines.push_back({"Note: " + note});
  for (const Supply& supply : view.supplies) {
    lines.push_back(&supply == view.supplies.data()
                        ? Line{view.has_ended ? "      size" : "      size        growth", Line::Tone::faint}
                        : Line{});
    lines.push_back(heading(supply));
    for (const auto& [name, account] : supply.users) {
      lines.push_back(row(size_text(account.bytes), account.trend.rate, 1, name));
      // Many a program frees everything on its way out.
      if (view.has_ended && account.peak > 2 * account.bytes)
        lines.push_back(row("", 0, 2, "down from a peak of " + size_text(account.peak), Line::Tone::faint));
      for (const Holder& holder : chosen(account.holders, holders)) {
        lines.push_back(
            row((holder.amount.variance > 0 ? "~" : "") + size_text(holder.amount.bytes), holder.rate, 2, holder.name));
      }
    }
    if (supply.by_others > 0)
      lines.push_back(row(size_text(supply.by_others), 0, 1, "in use before the job came", Line::Tone::faint));
  }
  return lines;
}

std::vector<Line> lines_to_fit(const View& view, std::size_t height) {
  for (std::size_t holders = max_holders;; --holders) {
    if (std::vector<Line> lines = lines_of(view, holders); lines.size() <= height || holders == 1) return lines;
  }
}

}  // namespace tallymem::live
