#include "findings/gaps.h"

#include <bitset>

#include "findings/left_over.h"

namespace tallymem::findings {
namespace {

using trace::Nanoseconds;

/// A rise is sustained if it takes a quarter of the process's life, and has new heights in this many of so many equal
/// slices of its time.
constexpr Nanoseconds life_to_rise = 4;
constexpr std::size_t slices = 32, least_slices = 16;

/// Gaps, or an end that was not seen, may last for one part in this many of its time. Longer ones would pass for pauses
/// between steps, or hide how a cache levels off.
constexpr Nanoseconds rise_to_gap = 20;

/// What would explain a burst may be missing, such as the model whose layers it is.
bool is_sustained(const ledger::Climb& climb, Nanoseconds life) {
  const Nanoseconds first = climb.first().when.time, length = climb.top.when.time - first;
  std::bitset<slices> has_height;
  for (const ledger::Climb::Point& point : climb.points)
    has_height.set(std::min((point.when.time - first) / (length / slices + 1), slices - 1));
  return length >= life / life_to_rise && has_height.count() >= least_slices;
}

bool has_only_risen(const LeftOver& left) {
  const ledger::Site& site = *left.site;
  return site.climb.made == site.climb.rises && left.amount.count >= site.climb.top.height &&
         site.queue == ledger::no_id && !site.vain_release;
}

}  // namespace

std::optional<Outage> outage_of(const trace::ImageHeader& header, bool is_damaged) {
  const bool has_stopped = header.stop_error != 0;
  if (is_damaged || header.gaps != 0 || (has_stopped ? header.exited : header.last_lost) == 0) return std::nullopt;
  return Outage{header.started, header.first_lost, header.last_lost == 0 ? 0 : header.last_lost + trace::loss_grain,
                has_stopped};
}

Sight sight_of(const LeftOver& left, const Subject& subject) {
  if (subject.state.complete) return {};
  const ledger::Site& site = *left.site;
  // The dictionary may have found no room either, and an allocator would then pass for the program.
  if (!subject.outage || trace::lacks_code(site.stack, subject.dictionary)) return {.rise = false, .end = false};
  const Outage& outage = *subject.outage;
  const Nanoseconds first = site.climb.first().when.time;
  const Nanoseconds top = std::max(site.climb.top.when.time, site.swell.top.when.time), length = top - first;
  const Nanoseconds end = std::max({subject.own_end(), outage.last, top}), life = end - outage.process_started;

  const bool is_followed_by_loss = outage.is_final || outage.last >= top;
  Sight sight{.rise = is_sustained(site.climb, life) || is_sustained(site.swell, life),
              .end = !is_followed_by_loss || left.amount.count == 0};
  if (is_followed_by_loss) sight.rise &= end - top <= length / rise_to_gap;
  if (outage.last == 0 || outage.first > top) return sight;
  // It may have been emptied in a gap, which matters little if that was early. And it may have begun in one.
  sight.rise &= outage.last - outage.first <= length / rise_to_gap && outage.last <= first + length / 4 &&
                (outage.last < first || has_only_risen(left));
  return sight;
}

}  // namespace tallymem::findings
