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

/// Events may be missing from one part in this many of its time. A longer gap would pass for pauses between steps, or
/// flatten the start of a cache's curve until that looks straight.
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

/// An address that is handed out again shows a release that was missed. But samples seldom meet at one, and the driver
/// does not reuse its handles of physical memory.
bool would_show_a_flush(const ledger::Site& site, const ledger::State& state) {
  return !is_sampled(site, state) && site.kind != ledger::Kind::physical;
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
  // A cache may have levelled off unseen. One that is of any use does so before two thirds of its course.
  if (is_followed_by_loss) sight.rise &= end - top <= length / 2;
  if (outage.first > top) return sight;
  // Its rise may have begun in a gap, before it was first seen.
  sight.rise &= std::min(top, outage.last) - outage.first <= length / rise_to_gap;
  if (outage.last >= first)
    sight.rise &=
        has_only_risen(left) && (would_show_a_flush(site, subject.state) || outage.last <= first + length / 4);
  return sight;
}

}  // namespace tallymem::findings
