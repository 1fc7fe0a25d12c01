// The verdict on what is still rising: a `leak` that no scan could prove, `growth`, or only `rising`.
#include "findings/exemptions.h"
#include "findings/host_failure.h"
#include "findings/pile_text.h"
#include "findings/rules.h"
#include "findings/script_code.h"
#include "findings/tensors.h"
#include "findings/thresholds.h"

namespace tallymem::findings {
namespace {

using ledger::Kind;
using trace::Space;

/// It was never released, and nothing shows that the program still had it.
bool is_unaccounted(const Pile& pile, const Subject& subject) {
  const LeftOver& left = pile.largest();
  const bool is_released = 2 * left.site->now.count < left.amount.count && !left.was_swept;
  const bool was_scanned = left.space == Space::host && !left.is_object() && subject.state.scans.made != 0;
  return !is_released && !left.proof.is_held && !pile.held_by && !was_scanned && !has_tensors(left.id, subject) &&
         !is_for_collector(left.origin->stack) && is_seen_to_its_end(left, subject);
}

/// A graph that a backward pass takes apart was meant. So were threads or tasks that came to their end, and a cache
/// that was filled and then read.
bool is_unmeant(const Pile& pile) {
  if (!pile.held_by || !pile.held_by->is_unmeant || pile.largest().site->released_in_backward != 0) return false;
  if (pile.held_by->is_reused && pile.trend.is_followed_by_work) return false;
  const bool are_workers = pile.held_by->keeping == Keeping::threads || pile.held_by->keeping == Keeping::tasks;
  return !are_workers || !pile.trend.is_released;
}

/// Nothing if it is too little to tell of.
std::optional<Ruling> rule_on(const Pile& pile, const Subject& subject) {
  const LeftOver& left = pile.largest();
  const bool is_worth_telling = is_noteworthy(pile.gain, left.space, subject);
  if (is_unaccounted(pile, subject) && (is_worth_telling || left.space != Space::host || left.is_object()) &&
      doubt_about(pile, Charge::leak, subject).empty()) {
    if (!subject.cut_off || left.swept_at || failure_at_top(left, subject.state) != nullptr) return Ruling{"leak"};
    if (doubt_about(pile, Charge::growth, subject).empty()) return Ruling{"growth"};
  }
  if (!is_worth_telling) return std::nullopt;
  if (pile.bytes < thresholds::large_rise && !pile.has_run_out) return Ruling{"rising", "It is still small."};
  const std::string_view doubt = doubt_about(pile, is_unmeant(pile) ? Charge::unmeant : Charge::growth, subject);
  return Ruling{doubt.empty() ? "growth" : "rising", doubt};
}

/// A driver or library keeps memory of its own for each thing that a line makes.
bool is_taken_for(const Pile& one, const Pile& other) {
  const LeftOver &made = one.largest(), &taken = other.largest();
  const bool is_owner = made.is_object() || (made.space != Space::host && taken.space == Space::host);
  return is_owner && !taken.is_object() && !made.origin->own.empty() &&
         (!taken.origin->runtime.empty() || !taken.origin->library.empty() || taken.origin->is_scripted()) &&
         made.origin->identity().second == taken.origin->identity().second;
}

bool have_one_cause(const Pile& one, const Pile& other) {
  return one.held_by && other.held_by ? one.held_by->has_container_of(*other.held_by) : is_taken_for(one, other);
}

bool is_drivers_share(const Pile& pile, std::span<const Pile> all) {
  return !pile.largest().origin->runtime.empty() &&
         std::ranges::any_of(all, [&](const Pile& other) { return is_taken_for(other, pile); });
}

Findings judge_piles(bool are_problems, const Subject& subject) {
  std::vector<Pile> piles = find_piles(subject);
  // The scarcer memory, and then the object, stands for the rest.
  std::ranges::stable_sort(piles, {}, [](const Pile& pile) {
    return std::pair(pile.largest().space == Space::host, !pile.largest().is_object());
  });
  Findings findings;
  // For each finding, its own pile and then those that rise along with it.
  std::vector<std::vector<const Pile*>> told;
  std::set<ledger::SiteId> parts;
  for (const Pile& pile : piles) {
    const auto cause = std::ranges::find_if(told, [&](const auto& others) { return have_one_cause(*others[0], pile); });
    if (parts.contains(pile.largest().id)) continue;
    const std::optional<Ruling> ruling = rule_on(pile, subject);
    if (cause != told.end()) {
      cause->push_back(&pile);
    } else if (ruling && !is_drivers_share(pile, piles) && (ruling->kind != "rising") == are_problems) {
      findings.push_back(describe_rise(pile, *ruling, subject));
      parts.insert(findings.back().sites.begin(), findings.back().sites.end());
      told.push_back({&pile});
    }
  }
  for (std::size_t index = 0; index < told.size(); ++index)
    add_side_effects(findings[index], std::span(told[index]).subspan(1));
  return findings;
}

/// A census of many mappings is slow, and so rare. What is resident beyond the holdings gives the shape of a row that
/// was most of its rise at each of the last two.
std::optional<Trend> rise_of_row(const ledger::Series& row, Space space, const ledger::State& state) {
  const std::optional<Trend> own = find_rise(row.spans, Course(state));
  if (space != Space::host || row.spans.size() < 3) return own;
  const auto all_at = [&](const ledger::Span& census) { return state.host.beyond_holdings.at(census.end.time).last; };
  const auto part_of_rise = [&](const ledger::Span& from, const ledger::Span& to) {
    const Bytes all = all_at(to) - all_at(from);
    return all > 0 ? std::min(static_cast<double>(to.last - from.last) / static_cast<double>(all), 1.0) : 0;
  };
  const auto last = row.spans.end() - 1;
  const double part = part_of_rise(last[-1], *last);
  std::optional<Trend> trend = find_rise(state.host.beyond_holdings.spans, Course(state));
  if (!trend || 2 * std::min(part, part_of_rise(last[-2], last[-1])) <= 1) return own;
  trend->gain = whole_number<Bytes>(part * static_cast<double>(trend->gain));
  trend->top =
      last->last + whole_number<Bytes>(part * static_cast<double>(std::max<Bytes>(trend->top - all_at(*last), 0)));
  return trend;
}

}  // namespace

Findings find_growth(const Subject& subject) { return judge_piles(true, subject); }

Findings find_rising(const Subject& subject) { return judge_piles(false, subject); }

Findings find_rising_rows(const Subject& subject) {
  const ledger::State& state = subject.state;
  Findings findings;
  const auto judge = [&](const ledger::Series& series, const ledger::Book& book, std::optional<Kind> row) {
    const auto trend = rise_of_row(series, book.space, state);
    if (!trend || trend->is_brief || !is_noteworthy(trend->gain, book.space, subject)) return;
    Finding& finding = findings.emplace_back(describe_row(*trend, book, row, subject));
    if (book.space != Space::host || !was_killed_for_memory(subject)) return;
    finding.kind = "growth";
    finding.severity = Severity::problem;
  };
  for (const ledger::Book& book : state.books) {
    // Without the calls, all that they take is unexplained.
    if (state.complete && (book.space == Space::host || trace::is_measured(book.device)))
      judge(book.unexplained, book, std::nullopt);
  }
  for (const Kind row : {Kind::reserved_map, Kind::stacks, Kind::shared_memory}) {
    if (state.host.rows.contains(row)) judge(state.host.rows.at(row), state.books[state.host.book], row);
  }
  return findings;
}

}  // namespace tallymem::findings
