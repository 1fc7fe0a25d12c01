// Leaks and growth on the host. Any program that builds something has a rising heap, so more is asked of a pile here
// than on a device, and the more the less is known of the code that makes it.
#include "findings/host_piles.h"

#include <map>

#include "findings/by_size.h"
#include "findings/host_rise.h"
#include "findings/keepers.h"
#include "findings/phrases.h"
#include "findings/piles.h"
#include "findings/piling.h"
#include "findings/rules.h"
#include "findings/script_code.h"

namespace tallymem::findings {
namespace {

using trace::Nanoseconds;

constexpr Nanoseconds millisecond = 1'000'000;
constexpr Nanoseconds second = 1000 * millisecond;

/// The fewest recorded heights from which a rise can be told, and the fewest bytes.
constexpr std::int64_t least_rises = 16;
constexpr Bytes least_leak = 256 << 10;
constexpr Bytes least_growth = 32 << 20;

/// How long the rise must last, in steps and in a stream; and what part of the process's life.
constexpr Nanoseconds least_in_steps = 100 * millisecond;
constexpr Nanoseconds least_in_stream = 400 * millisecond;
constexpr double least_part_of_life = 0.25;

/// A stream that is released at the end, or cut off, is a container being filled unless it goes on for this long.
constexpr Nanoseconds least_filling = 30 * second;

/// What shows that other work goes on: this many waits, or else only time.
constexpr std::int64_t enough_waits = 100;
constexpr Nanoseconds least_without_work = 3 * second;

/// Without the user's lines, a pile must be most of the process and last this long. In a program that was installed
/// or is interpreted, one line stands for all that the program does, so the same takes far longer.
constexpr Bytes least_unseen = 64 << 20;
constexpr Nanoseconds least_time_unseen = second;
constexpr Bytes least_foreign = 1 << 30;
constexpr Nanoseconds least_time_foreign = 600 * second;

/// What may follow a stream's top: this part of its course, or the exit.
constexpr double closing_of_stream = 0.05;
constexpr Nanoseconds host_exit_allowance = 20 * millisecond;

/// After this many steps, a rise still counts if it took two thirds of the course.
constexpr std::int64_t least_host_steps_before_closing = 100;

/// A process that is being killed for memory often stalls first, for up to this many times as long as it grew.
constexpr Nanoseconds longest_stall = 3;

/// Near a limit, each new page waits for another to be reclaimed. So a pile may end in a crawl, for as long as a stall
/// or for this long.
constexpr Nanoseconds crawl_allowance = 5 * second;

bool has_lines(const Origin& origin) { return !origin.own.empty() && origin.own.front().line != 0; }

bool is_foreign_program(const LeftOver& left) {
  const Origin& origin = *left.origin;
  // What maps its own memory and has no lines is most likely a runtime's collector.
  return origin.interpreted || origin.own.empty() ||
         (!has_lines(origin) &&
          (is_installed_program(origin.own.front().module) || left.site->kind == ledger::Kind::anonymous_map));
}

bool is_large_enough(const HostRise& pile, const Subject& subject) {
  const Origin& origin = *pile.largest().origin;
  if (origin.language != trace::Language::native && !origin.interpreted && origin.runtime.empty())
    return pile.bytes() >= least_growth;
  if (has_lines(origin) && !origin.interpreted && origin.runtime.empty() && !origin.by_allocator) return true;
  const bool is_most = 2 * pile.bytes() >= subject.peak(trace::Space::host);
  if (was_killed_for_memory(subject)) return is_most;
  return is_most &&
         (is_foreign_program(pile.largest()) ? pile.bytes() >= least_foreign && pile.length() >= least_time_foreign
                                             : pile.bytes() >= least_unseen && pile.length() >= least_time_unseen);
}

bool goes_on_to_the_end(const HostRise& pile, bool is_in_steps, const Subject& subject) {
  const Nanoseconds end = std::max(subject.own_end(), pile.top());
  const Nanoseconds rest = end - pile.top();
  const Nanoseconds course = end - pile.first();
  if (!is_in_steps) {
    const bool is_last =
        static_cast<double>(rest) <= closing_of_stream * static_cast<double>(course) + host_exit_allowance;
    return is_last && pile.keeps_its_pace_until(pile.top());
  }
  const bool has_closing =
      3 * rest <= course && (pile.steps() >= least_host_steps_before_closing || rest <= subject.exit_time());
  const bool has_stalled = (subject.stop == Stop::killed || subject.stop == Stop::unknown) &&
                           pile.bytes() >= least_unseen && pile.steps() > 2 * least_pauses &&
                           rest <= longest_stall * pile.length() && pile.is_last_activity(subject);
  // A process slows down as memory runs short.
  if (has_stalled) return pile.rises_until(pile.top());
  return pile.keeps_its_pace_until(has_closing ? pile.top() : end);
}

/// What the process took after the pile's top, at stacks that had taken nothing before.
Bytes taken_after(const HostRise& pile, const Subject& subject) {
  Bytes sum = 0;
  for (const ledger::Site& site : subject.state.sites) {
    if (site.book == subject.state.host.book && !site.swell.points.empty() && site.swell.first().when.time > pile.top())
      sum += site.now.bytes;
  }
  return sum;
}

bool goes_on_to_the_kill(const HostRise& pile, const Subject& subject) {
  const ledger::HostState& host = subject.state.host;
  const Nanoseconds slowed = pile.time_of_reaching(ledger::roomy_part);
  const bool rises = pile.rises_until(host.last_event) || (pile.is_last_activity(subject) && pile.rises_until(slowed));
  // A table that was finished is not what filled the job's memory, if that came later.
  const bool stopped_with_room = host.last_room > pile.top() + pile.length() / 8;
  return rises && !stopped_with_room &&
         subject.state.progress.time - slowed <= std::max(longest_stall * (slowed - pile.first()), crawl_allowance) &&
         8 * taken_after(pile, subject) < pile.bytes();
}

/// A program that only fills a table does nothing else meanwhile. One that works in steps waits, launches work, or
/// allocates and releases other things.
bool has_work_between(const HostRise& pile, const Subject& subject) {
  const ledger::Site& site = *pile.largest().site;
  const Bytes own_release = pile.largest().most - site.now.bytes;
  const std::int64_t steps = std::min(pile.steps(), enough_waits) / 2;
  return subject.cut_off || pile.length() >= least_without_work ||
         std::max(pile.waits(), site.swell.steps) >= std::max(steps, least_pauses) ||
         subject.state.host.released - static_cast<double>(own_release) >= static_cast<double>(pile.bytes());
}

/// An interpreter is slow and makes much garbage, so any loop that builds something seems to work in steps. But nobody
/// means to collect graphs, tracebacks or cycles.
bool is_script_building(const HostRise& pile, const Subject& subject) {
  const LeftOver& left = pile.largest();
  if (left.origin->language == trace::Language::native) return false;
  const bool has_marked_steps = std::ranges::any_of(subject.state.ranges, [&](const ledger::Range& range) {
    return range.begun.height_by(pile.top()) - range.begun.height_by(pile.first()) >= least_rises;
  });
  const std::optional<HeldBy> held = keeper_of_pile({&left.id, 1}, left.most, subject);
  const bool is_unmeant = held && (held->hold == trace::Hold::graph || held->hold == trace::Hold::traceback ||
                                   held->hold == trace::Hold::cycle);
  return !has_marked_steps && !is_unmeant && std::max(pile.waits(), left.site->swell.steps) < least_rises &&
         pile.length() < least_filling;
}

/// What a collector manages is only known to be held once it has outlived collections, as most of it must have.
bool may_be_garbage(const HostRise& pile, const Subject& subject) {
  const ledger::Site& site = *pile.largest().site;
  const ledger::Climb& collections = subject.state.host.collections;
  const Nanoseconds quarter = pile.first() + pile.length() / 4;
  const bool has_outlived = collections.height_by(pile.top()) > collections.height_by(quarter) &&
                            2 * site.climb.top.height > site.climb.made_at_top;
  return is_for_collector(pile.largest().origin->stack) && !has_outlived;
}

/// `is_kept` if the program released it at the end, or had no chance to. What it held to the end may be an index that
/// it was building, as that may, but it can be as small as a leak.
bool is_pile(const HostRise& pile, bool is_kept, const Subject& subject) {
  const Bytes least_bytes = is_kept ? least_growth : least_leak;
  is_kept |= pile.largest().proof.is_held && !pile.largest().origin->is_scripted();
  if (pile.rises() < least_rises || pile.bytes() < least_bytes || !is_large_enough(pile, subject)) return false;
  if (was_killed_for_memory(subject)) return goes_on_to_the_kill(pile, subject);
  if (is_script_building(pile, subject) || may_be_garbage(pile, subject)) return false;
  const bool is_in_steps = pile.is_in_steps(is_kept, subject);
  if ((is_kept || !is_in_steps) && !has_work_between(pile, subject)) return false;
  const Nanoseconds least = is_in_steps ? least_in_steps : is_kept ? least_filling : least_in_stream;
  const auto life = static_cast<double>(subject.own_end() - subject.state.host.first_event);
  return pile.length() >= least && static_cast<double>(pile.length()) >= least_part_of_life * life &&
         goes_on_to_the_end(pile, is_in_steps, subject);
}

bool can_be_judged_on_host(const LeftOver& left, const Subject& subject) {
  const ledger::Site& site = *left.site;
  // Makers are counted only so far. Beyond that, all the threads that were there at once may have been among them.
  const bool has_more_makers = site.makers.threads.size() == ledger::Makers::max_threads;
  const std::int64_t threads =
      std::max(std::ssize(site.makers.threads), has_more_makers ? std::ssize(subject.state.lanes) : 0);
  const bool is_per_worker =
      threads > 1 && site.swell.rises <= 4 * threads && threads <= 4 * std::ssize(subject.state.lanes) &&
      quotient(site.swell.top.height, site.climb.top.height) >= subject.state.host.settings.large_bytes;
  const bool goes_with_its_objects = site.owner_site != ledger::no_id && !left.is_orphaned() &&
                                     subject.state.sites[site.owner_site].climb.rises >= least_rises;
  // What a driver maps is the device's or is pinned, and is judged as that.
  const bool is_drivers = !left.origin->runtime.empty() && site.kind != ledger::Kind::heap_block;
  return left.sight.rise && !left.origin_lost && left.origin->scratch == nullptr && !site.swell.points.empty() &&
         !is_per_worker && !goes_with_its_objects && !is_drivers && !left.origin->is_loading;
}

bool was_never_released(const LeftOver& left) { return left.sight.end && 2 * left.amount.bytes >= left.most; }

/// What was never released, by line, less the stacks that were done with in the first quarter of the process's life.
std::vector<HostRise> unreleased_piles(std::span<const LeftOver> all, const Subject& subject) {
  const Nanoseconds start = subject.state.host.first_event;
  const Nanoseconds end_of_start = start + (subject.state.host.last_event - start) / 4;
  std::map<std::tuple<ledger::Kind, Origin::Identity>, HostRise> by_line;
  for (const LeftOver& left : all) {
    if (was_never_released(left) && can_be_judged_on_host(left, subject) &&
        left.site->swell.top.when.time > end_of_start)
      by_line[{left.site->kind, left.origin->identity()}].add(left);
  }
  std::vector<HostRise> piles;
  for (auto& [line, pile] : by_line) {
    if (is_pile(pile, subject.cut_off, subject)) piles.push_back(std::move(pile));
  }
  return piles;
}

bool is_untouched(const HostRise& pile, const Subject& subject) {
  const auto& census = subject.state.host.at_peak;
  if (!census) return false;
  const auto part = std::ranges::find(census->untouched, pile.largest().id, &ledger::Holder::site);
  return part != census->untouched.end() && 2 * part->amount.bytes > pile.largest().most;
}

void tell_of_rate(Finding& finding, const HostRise& pile, Bytes along, bool is_bounded, const Subject& subject) {
  const double rate = static_cast<double>(pile.bytes() + along) / static_cast<double>(pile.length());
  const double left = static_cast<double>(subject.host_limit() - subject.peak(trace::Space::host)) / rate;
  std::string sentence =
      fmt::format("It rose by {} a second for {}.", size_text(rate * second), duration_text(pile.length()));
  if (left > 0 && left < 1e17 && !finding.pace && is_bounded) {
    sentence += fmt::format(" At this rate, the {} that it may have will run out in {}.",
                            size_text(subject.host_limit()), duration_text(whole_number<Nanoseconds>(left)));
  }
  if (is_untouched(pile, subject)) sentence += " Most of it is never touched, and so takes addresses and no memory.";
  finding.evidence.insert(finding.evidence.begin(), sentence);
}

Findings describe(const std::vector<HostRise>& piles, std::string_view fate, const Subject& subject, Bytes along = 0) {
  Findings findings;
  for (const HostRise& pile : piles) {
    for (const LeftOverGroup& group : group_by_site(pile.members(), subject)) {
      Finding finding = describe_pile(group, subject, fate);
      std::erase(finding.evidence, describe_climb(group, subject));
      // A line that makes two blocks between pauses, as with a temporary, was not passed twice.
      const bool is_sure =
          finding.pace && (finding.pace->is_marked ||
                           (!pile.is_sampled(subject) && finding.pace->steps == pile.largest().site->climb.made &&
                            2 * finding.pace->steps <= 3 * pile.steps()));
      if (!is_sure) finding.pace.reset();
      if (!is_sure && pile.is_in_steps(false, subject)) {
        const std::int64_t bursts = pile.bursts(subject);
        const auto steps = static_cast<double>(bursts);
        finding.pace = {bursts, bursts, static_cast<double>(finding.amount.bytes) / steps,
                        static_cast<double>(pile.length()) / second / (steps - 1), "burst of these allocations"};
      }
      const bool is_bounded = !was_killed_for_memory(subject) && !is_untouched(pile, subject);
      if (finding.pace) finding.pace->is_bounded = is_bounded;
      tell_of_rate(finding, pile, along, is_bounded, subject);
      if (finding.amount.count == 1)
        finding.evidence.insert(finding.evidence.begin(), "It is one block, which was made larger again and again.");
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace

Findings describe_host_loss(std::span<const LeftOver> stacks, Bytes along, const Subject& subject) {
  HostRise pile;
  for (const LeftOver& left : stacks) {
    if (!left.site->swell.points.empty()) pile.add(left);
  }
  if (pile.members().size() == stacks.size() && pile.rises() >= least_rises && pile.length() != 0 &&
      pile.rises_until(std::max(subject.own_end(), pile.top())))
    return describe({pile}, "piling up and never released", subject, along);
  Findings findings;
  for (const LeftOverGroup& group : group_by_site(stacks, subject)) {
    Finding& finding = findings.emplace_back(describe_pile(group, subject, "lost while the program ran"));
    std::erase(finding.evidence, describe_climb(group, subject));
    finding.pace.reset();
  }
  return findings;
}

Findings find_host_leaks(const Subject& subject) {
  if (subject.cut_off) return {};
  std::vector<HostRise> piles = unreleased_piles(find_left_over(subject, Among::host_memory), subject);
  std::erase_if(piles, [](const HostRise& pile) { return pile.largest().proof.is_held; });
  return describe(piles, "piling up and never released", subject);
}

Findings find_host_growth(const Subject& subject) {
  const std::vector<LeftOver> all = find_left_over(subject, Among::host_memory);
  Findings findings =
      describe(unreleased_piles(all, subject),
               subject.cut_off ? "piling up where the trace ends" : "piling up and held to the end", subject);
  // Stacks that take turns would add up to a rise, so here each stands alone.
  std::vector<HostRise> released;
  for (LeftOver left : all) {
    const ledger::Site& site = *left.site;
    const bool is_sweep = 4 * site.emptied > site.swell.rises && !subject.name(site.call).ends_with("realloc") &&
                          subject.name(site.call) != "mremap";
    if (was_never_released(left) || is_sweep || !can_be_judged_on_host(left, subject)) continue;
    left.amount = {left.most, site.climb.top.height};
    HostRise pile;
    pile.add(left);
    if (pile.is_sampled(subject)) {
      left.amount.variance = left.most * subject.state.host.settings.sample_bytes;
      (pile = {}).add(left);
    }
    if (is_pile(pile, true, subject)) released.push_back(std::move(pile));
  }
  std::ranges::move(describe(released, "rising with every step until the program's end", subject),
                    std::back_inserter(findings));
  for (Finding& finding : findings) {
    if (finding.blame != Blame::program) continue;
    finding.remedy =
        fmt::format("{}Keep only the last few of what is made here, or write older ones to disk, and release them.",
                    subject.cut_off || !subject.state.complete || may_hide_losses(subject)
                        ? ""
                        : "It is no leak, and a longer run needs more. ");
  }
  return findings;
}

bool was_still_rising(const LeftOver& left, const Subject& subject) {
  HostRise pile;
  if (!left.site->swell.points.empty()) pile.add(left);
  return pile.rises() >= least_rises && pile.rises_until(subject.own_end());
}

std::string describe_remainder(const LeftOver& left, const Subject& subject) {
  const ledger::Climb& swell = left.site->swell;
  if (swell.rises < least_rises) return "No pile was seen to keep rising here as the program went on.";
  const Nanoseconds rest = subject.own_end() - std::min(subject.own_end(), swell.top.when.time);
  return fmt::format(
      "It rose for {}, {}, in a way that building something would explain. If a longer run holds more here, it is {}.",
      duration_text(swell.top.when.time - swell.first().when.time),
      was_still_rising(left, subject) ? "until the end" : "and then stayed for " + duration_text(rest),
      left.proof.is_held ? "growth" : "a leak");
}

}  // namespace tallymem::findings
