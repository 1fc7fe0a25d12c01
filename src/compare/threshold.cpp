#include "compare/threshold.h"

#include <algorithm>
#include <charconv>

#include "trace/error.h"

namespace tallymem::compare {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// "M" and "MiB" are binary, as in Slurm, and "MB" is decimal.
std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front()) + 1;
  unit.remove_prefix(1);
  if (power == 0 || !(unit.empty() || unit == "i" || unit == "ib" || unit == "b")) return std::nullopt;
  return std::pow(unit == "b" ? 1000 : 1024, power);
}

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// A number that is not negative, and what follows it.
std::optional<std::pair<double, std::string_view>> split_amount(std::string_view text) {
  text = trimmed(text);
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc{} || !std::isfinite(amount) || amount < 0) return std::nullopt;
  return std::pair(amount, trimmed(text.substr(end - text.data())));
}

bool is_above(const Gauge& gauge, const Threshold& threshold) {
  const double allowed = threshold.amount * (threshold.is_relative ? static_cast<double>(gauge.base) : 1);
  return static_cast<double>(std::min(gauge.whole.least(), gauge.firm.least())) > allowed;
}

Gauge gauge_of(const ProcessChange& process, const Breach& breach) {
  if (breach.space == trace::Space::host) return breach.is_resident ? process.host.resident : process.host.total;
  const Change& change = process.totals[static_cast<std::size_t>(breach.space)];
  return {change, change, change.before.bytes};
}

/// That of the total, or else of the rank that rose most. `breach` says what to look at.
std::optional<Breach> find_breach(const Comparison& comparison, const Threshold& threshold, Breach breach) {
  Gauge total;
  std::map<int, Gauge> ranks;
  for (const ProcessChange& process : comparison.processes) {
    total += gauge_of(process, breach);
    ranks[process.image().header.rank] += gauge_of(process, breach);
  }
  breach.change = total.whole;
  if (is_above(total, threshold)) return breach;
  for (const auto& [rank, gauge] : ranks) {
    if (rank < 0 || !is_above(gauge, threshold) || (breach.rank && gauge.whole.bytes() <= breach.change.bytes()))
      continue;
    breach.rank = rank;
    breach.change = gauge.whole;
  }
  return breach.rank ? std::optional(breach) : std::nullopt;
}

void add_breach(const Comparison& comparison, const Threshold& threshold, trace::Space space, Verdict& verdict) {
  std::optional<Breach> breach = find_breach(comparison, threshold, {.threshold = threshold.text, .space = space});
  // Pages that were allocated all along may have come to be touched.
  if (!breach && space == trace::Space::host)
    breach = find_breach(comparison, threshold, {.threshold = threshold.text, .space = space, .is_resident = true});
  if (breach) verdict.breaches.push_back(*breach);
}

}  // namespace

std::optional<double> parse_size(const std::string& text) {
  const std::string lower = in_lower_case(text);
  const auto parts = split_amount(lower);
  const std::optional<double> factor = parts ? bytes_in(parts->second) : std::nullopt;
  return parts && factor ? std::optional(parts->first * *factor) : std::nullopt;
}

Threshold parse_threshold(const std::string& text) {
  Threshold threshold{text};
  const std::string lower = in_lower_case(text);
  std::string_view rest = lower;
  if (const std::size_t equals = rest.find('='); equals != std::string_view::npos) {
    const auto* name = std::ranges::find(space_names, trimmed(rest.substr(0, equals)));
    if (name == std::end(space_names))
      throw UsageError("--fail-above {}: the space must be device, pinned, host or address-space.", text);
    threshold.space = static_cast<trace::Space>(name - space_names);
    rest.remove_prefix(equals + 1);
  }
  const auto [amount, unit] = split_amount(rest).value_or(std::pair(-1, ""));
  threshold.amount = amount;
  threshold.is_relative = unit == "%";
  const std::optional<double> factor = threshold.is_relative ? 0.01 : bytes_in(unit);
  if (!factor || amount < 0)
    throw UsageError("--fail-above {}: give a size or a percentage, such as 64MiB, 1.5GB, 0, 5% or device=5%.", text);
  if (unit.empty() && threshold.amount != 0)
    throw UsageError("--fail-above {0}: give a size or a percentage with its unit, as {0}% or {0}MiB.", text);
  threshold.amount *= *factor;
  return threshold;
}

Verdict judge(const Comparison& comparison, std::span<const Threshold> thresholds) {
  Verdict verdict;
  const auto covers = [](const Threshold& threshold, std::optional<trace::Space> space) {
    return !threshold.space || !space || threshold.space == space;
  };
  for (const Threshold& threshold : thresholds) {
    for (std::size_t space = 0; space < trace::space_count; ++space) {
      if (covers(threshold, static_cast<trace::Space>(space)))
        add_breach(comparison, threshold, static_cast<trace::Space>(space), verdict);
    }
  }
  const std::vector<Breach> apparent = verdict.breaches;
  for (const Doubt& doubt : comparison.doubts) {
    const auto is_feigned = [&](const Breach& breach) {
      return doubt.may_feign && doubt.space.value_or(breach.space) == breach.space;
    };
    const auto is_blind = [&](const Threshold& threshold) { return doubt.may_hide && covers(threshold, doubt.space); };
    std::erase_if(verdict.breaches, is_feigned);
    if (std::ranges::any_of(apparent, is_feigned) || std::ranges::any_of(thresholds, is_blind))
      verdict.obstacles.push_back(doubt.text);
  }
  const auto is_named = [&](trace::Space space) {
    return std::ranges::count(thresholds, std::optional(space), &Threshold::space) != 0;
  };
  if (!verdict.obstacles.empty()) return verdict;
  if (is_named(trace::Space::device) && std::ranges::none_of(comparison.after.processes, &Process::uses_device))
    verdict.obstacles.emplace_back("No use of a GPU was seen on either side.");
  const Change& host = comparison.totals[static_cast<std::size_t>(trace::Space::host)];
  // A program may well have freed all that was recorded.
  if (is_named(trace::Space::host) && host.before.bytes == 0 && host.after.bytes == 0 &&
      std::ranges::none_of(comparison.after.processes, &Process::has_moment))
    verdict.obstacles.emplace_back("Neither side has a figure for the host at that moment.");
  return verdict;
}

}  // namespace tallymem::compare
