#include "findings/gaps.h"

#include <bitset>

#include "findings/left_over.h"

namespace tallymem::findings {
namespace {

/// A rise is patchy if more than one part in this many may be missing.
constexpr trace::Nanoseconds whole_to_patchy = 20;

/// A rise is sustained if it takes a quarter of the process's life, and has new heights in this many of so many equal
/// slices of its time.
constexpr trace::Nanoseconds life_to_rise = 4;
constexpr std::size_t slices = 32, least_slices = 16;

/// What would explain a burst may be missing, such as the model whose layers it is. And the releases of a few rounds
/// may all fall into gaps by chance.
bool is_sustained(const ledger::Climb& climb, trace::Nanoseconds life) {
  const trace::Nanoseconds first = climb.first().when.time, length = climb.top.when.time - first;
  std::bitset<slices> has_height;
  for (const ledger::Climb::Point& point : climb.points)
    has_height.set(std::min((point.when.time - first) / (length / slices + 1), slices - 1));
  return length >= life / life_to_rise && has_height.count() >= least_slices;
}

/// If its releases were only out of sight, some would have fallen between the gaps. And an address that is handed out
/// again shows a release that was missed.
bool has_only_risen(const LeftOver& left) {
  const ledger::Site& site = *left.site;
  return site.climb.made == site.climb.rises && left.amount.count >= site.climb.top.height &&
         site.queue == ledger::no_id && !site.vain_release;
}

}  // namespace

std::optional<Outage> outage_of(const trace::ImageHeader& header, bool is_damaged) {
  if (is_damaged || header.gaps != 0 || (header.last_lost == 0 && header.stop_error == 0)) return std::nullopt;
  return Outage{header.started, header.first_lost, header.last_lost == 0 ? 0 : header.last_lost + trace::loss_grain,
                header.stop_error != 0};
}

Sight sight_of(const LeftOver& left, const Subject& subject) {
  if (subject.state.complete) return {};
  if (!subject.outage) return {.rise = false, .end = false};
  const Outage& outage = *subject.outage;
  const ledger::Site& site = *left.site;
  const trace::Nanoseconds first = site.climb.first().when.time;
  const trace::Nanoseconds top = std::max(site.climb.top.when.time, site.swell.top.when.time);
  const bool saw_end = !outage.is_final && outage.last < top;
  const trace::Nanoseconds life = subject.own_end() - std::min(subject.own_end(), outage.process_started);
  const bool is_long = is_sustained(site.climb, life) || is_sustained(site.swell, life);
  if (top < outage.first || outage.last < first) return {.rise = is_long, .end = saw_end};
  // Samples seldom meet at one address, and the thread that releases them may have had no room since they began.
  const bool may_hide_releases = is_sampled(site, subject.state) && first >= outage.first;
  return {.rise = is_long && has_only_risen(left) && !may_hide_releases,
          .end = saw_end,
          .blind = std::min(top, outage.last) - std::max(first, outage.first)};
}

bool is_patchy(const LeftOver& left) {
  const ledger::Climb& climb = left.site->climb;
  return left.sight.blind > (climb.top.when.time - climb.first().when.time) / whole_to_patchy;
}

}  // namespace tallymem::findings
