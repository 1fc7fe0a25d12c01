#include "findings/host_rise.h"

#include <algorithm>
#include <ranges>

namespace tallymem::findings {
namespace {

using trace::Nanoseconds;

/// A pile rises in steps if pauses take up this much of its time. On a busy machine any program has some.
constexpr double least_paused = 0.75;

/// Samples of a steady stream are far apart too. With this many in each step, chance does not explain the pauses.
constexpr Bytes least_samples_per_step = 4;

/// A step that is shorter than this may be the filling of one block.
constexpr Nanoseconds least_real_step = 4'000'000;

/// Waits count if the gaps that hold them take this much of the time. A census makes any program wait a little.
constexpr double least_waited = 0.25;

/// A wait that takes no time falls, by chance, between two samples that are twice as far apart as most.
constexpr double least_wait_to_spacing = 3;

/// A pile that has more of its height than this by half-time is a cache that misses ever more seldom.
constexpr double most_by_half_time = 0.7;

double own_length(const ledger::Site& site) {
  return static_cast<double>(site.swell.top.when.time - site.swell.first().when.time);
}

template <class HeightAt>
bool is_steady(HeightAt height_at, Nanoseconds first, Nanoseconds end, double most_by_half) {
  const auto at = [&](int quarters) { return height_at(first + (end - first) / 4 * quarters + 3); };
  const Bytes second = at(2) - at(1), third = at(3) - at(2), last = at(4) - at(3);
  return second > 0 && third > 0 && 4 * last >= second + third && 2 * at(1) <= at(4) &&
         static_cast<double>(at(2)) <= most_by_half * static_cast<double>(at(4));
}

}  // namespace

void HostRise::add(const LeftOver& left) {
  const ledger::Climb& swell = left.site->swell;
  members_.push_back(left);
  first_ = std::min(first_, swell.first().when.time);
  top_ = std::max(top_, swell.top.when.time);
  rises_ += swell.rises;
  amount_ += left.amount;
}

std::int64_t HostRise::waits() const {
  const ledger::Site& site = *largest().site;
  const bool are_its_own = static_cast<double>(site.after_waits.top.when.time) >= least_waited * own_length(site);
  return are_its_own ? std::max<std::int64_t>(site.after_waits.rises - 1, 0) : 0;
}

/// Where new pages are slow to come, pauses fall within steps too, and waits do not.
bool HostRise::is_parted_by_waits() const {
  if (waits() < least_pauses) return false;
  const ledger::Site& site = *largest().site;
  const Nanoseconds each = quotient(site.after_waits.top.when.time, waits());
  return each >= least_real_step &&
         static_cast<double>(each) >= least_wait_to_spacing * own_length(site) / static_cast<double>(site.swell.rises);
}

std::int64_t HostRise::bursts(const Subject& subject) const {
  return is_sampled(subject) && is_parted_by_waits() ? waits() + 1 : steps();
}

bool HostRise::is_sampled(const Subject& subject) const {
  const trace::HostSettings& settings = subject.state.host.settings;
  const ledger::Site& site = *largest().site;
  return settings.mode == trace::HostMode::sampled && site.kind == ledger::Kind::heap_block &&
         quotient(site.swell.top.height, site.climb.top.height) < settings.large_bytes;
}

bool HostRise::is_in_steps(bool is_kept, const Subject& subject) const {
  const ledger::Site& site = *largest().site;
  const bool mostly_pauses =
      site.pauses >= least_pauses && static_cast<double>(site.paused) >= least_paused * own_length(site);
  // A program that waits for each piece of its input is only loading, unless it did not survive that.
  if (is_parted_by_waits() && (mostly_pauses || subject.stop == Stop::killed)) return true;
  return mostly_pauses && (!is_kept || quotient(length(), steps()) >= least_real_step) &&
         (!is_sampled(subject) || quotient(site.swell.top.height, steps()) >=
                                      least_samples_per_step * subject.state.host.settings.sample_bytes);
}

bool HostRise::keeps_its_pace_until(Nanoseconds end) const { return rises_until(end, most_by_half_time); }

bool HostRise::rises_until(Nanoseconds end, double most_by_half) const {
  if (is_steady([this](Nanoseconds time) { return height_at(time); }, first_, end, most_by_half)) return true;
  const ledger::Site& site = *largest().site;
  const Nanoseconds own_top = site.swell.top.when.time;
  return is_parted_by_waits() && end >= own_top &&
         is_steady([&site](Nanoseconds time) { return site.after_waits.height_by(time); }, 0,
                   site.after_waits.top.when.time + (end - own_top), most_by_half);
}

Nanoseconds HostRise::time_of_reaching(double part) const {
  const double wanted = part * static_cast<double>(height_at(top_));
  return *std::ranges::partition_point(std::views::iota(first_, std::max(first_, top_ + 1)),
                                       [&](Nanoseconds time) { return static_cast<double>(height_at(time)) < wanted; });
}

Bytes HostRise::height_at(Nanoseconds time) const {
  Bytes sum = 0;
  for (const LeftOver& left : members_) sum += left.site->swell.height_by(time);
  return sum;
}

}  // namespace tallymem::findings
