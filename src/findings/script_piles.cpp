#include "findings/script_piles.h"

#include <map>

#include "findings/by_size.h"
#include "findings/keepers.h"
#include "findings/phrases.h"
#include "findings/piling.h"
#include "findings/places.h"
#include "findings/script_code.h"
#include "findings/tensors.h"

namespace tallymem::findings {
namespace {

using ledger::Site;
using ledger::SiteId;
using trace::Hold;
using trace::Space;

bool is_pile(const Finding& finding) { return finding.kind == "leak" || finding.kind == "growth"; }

bool is_ours(const Finding& finding, const Subject& subject) {
  const bool is_lost = finding.kind == "leak" && finding.is_proved;
  return is_pile(finding) && !is_lost && !finding.sites.empty() &&
         (finding.origin.language != trace::Language::native || has_tensors(finding.sites.front(), subject));
}

bool lasted_to_the_end(SiteId site, const Subject& subject) {
  const ledger::LookState& looks = subject.state.looks;
  return !looks.interpreter_end || subject.ended_badly || std::ranges::binary_search(looks.full_at_end, site);
}

/// A deep model's layers, as it is loaded or first run, come one after another as a loop's steps do. But nothing
/// outside the model comes with them.
bool is_one_pass(SiteId id, const Subject& subject) {
  const Site& pile = subject.state.sites[id];
  const bool is_weights = purpose_of(id, subject) == Purpose::weights;
  const Origin& origin = subject.origins[pile.stack];
  if (!is_weights && !is_in_model(origin) && !origin.is_backward && !passes_through(origin.stack, Landmark::optimiser))
    return false;
  std::int64_t weights = 0;
  for (SiteId other = 0; other < subject.state.sites.size(); ++other) {
    const Site& site = subject.state.sites[other];
    if (!has_tensors(other, subject)) continue;
    const Purpose purpose = purpose_of(other, subject);
    if (purpose == Purpose::weights) weights += site.climb.top.height;
    const bool comes_with_it = site.climb.made > 2 && site.climb.made >= pile.climb.rises / 16 &&
                               site.last_made.time > pile.climb.first().when.time;
    if (comes_with_it && (purpose == Purpose::other || (is_weights && purpose != Purpose::weights))) return false;
  }
  return pile.climb.top.height <= weights;
}

/// Inputs that come in order of their size make each result larger than the last, though nothing is carried over.
bool is_made_by_joining(const Origin& origin) { return passes_through(origin.stack, Landmark::joining); }

bool is_ordinary(const Finding& finding, bool has_run_out, const Subject& subject) {
  const SiteId id = finding.sites.front();
  const Site& site = subject.state.sites[id];
  const bool is_tensors = has_tensors(id, subject);
  if (finding.held_by && finding.held_by->hold == Hold::bounded_item && !has_run_out) return true;
  if (is_tensors && is_one_pass(id, subject)) return true;
  // A cache of keys and values grows by joining too, and is dropped when its text is complete.
  if (is_regrown(site) && (is_tensors || !finding.origin.library.empty()) &&
      !subject.name(site.call).ends_with("realloc"))
    return !is_made_by_joining(finding.origin) || !lasted_to_the_end(id, subject);
  return false;
}

/// To keep each step's loss is bookkeeping. A phase that comes late may collect results, as an evaluation does, and
/// then drop them or be over in a moment.
bool is_slight(const Finding& pile, const Subject& subject) {
  constexpr trace::Nanoseconds moment = 1'000'000'000;
  const SiteId id = pile.sites.front();
  if (!has_tensors(id, subject)) return false;
  const ledger::Climb& swell = subject.state.sites[id].swell;
  const ledger::Progress& first = swell.first().when;
  const bool is_brief =
      swell.top.when.time - first.time < moment && 2 * pile.amount.bytes < subject.book_of(id).most_in_blocks;
  const bool is_graph =
      pile.held_by && pile.held_by->hold == Hold::graph && subject.state.sites[id].released_in_backward == 0;
  const bool is_late = 2 * first.launches > subject.state.progress.launches;
  return pile.amount.bytes < least_remarkable ||
         (is_late && !is_graph && (is_brief || !lasted_to_the_end(id, subject)));
}

void absorb(Finding& kept, Finding& other) {
  const double scale =
      1 + static_cast<double>(other.amount.bytes) / static_cast<double>(std::max<Bytes>(kept.amount.bytes, 1));
  if (kept.pace) kept.pace->bytes_per_step *= scale;
  kept.amount += other.amount;
  kept.sites.insert(kept.sites.end(), other.sites.begin(), other.sites.end());
  kept.piled.insert(kept.piled.end(), other.piled.begin(), other.piled.end());
  kept.add_origin(std::move(other.origin));
  for (Origin& origin : other.other_origins) kept.add_origin(std::move(origin));
  kept.has_more_origins |= other.has_more_origins;
}

/// The largest stands for all.
Finding merged(Findings group, const Subject& subject) {
  std::ranges::stable_sort(group, std::greater{}, [](const Finding& finding) { return finding.amount.bytes; });
  Finding whole = std::move(group.front());
  if (group.size() == 1) return whole;
  const Bytes own = whole.amount.bytes;
  for (Finding& other : std::span(group).subspan(1)) absorb(whole, other);
  whole.amount.bytes = std::min(whole.amount.bytes, subject.peak(whole.space));
  whole.summary =
      fmt::format("{} from {}, piling up with every step", size_text(whole.amount), counted(group.size(), "line"));
  std::erase_if(whole.evidence, [](const std::string& sentence) { return sentence.starts_with("It rose by"); });
  whole.evidence.insert(whole.evidence.begin(), fmt::format("This line made the most, {}.", size_text(own)));
  whole.callers.clear();
  if (auto held = keeper_of(whole.sites, 0, subject)) whole.held_by = std::move(held);
  return whole;
}

void reword(Finding& finding, const Subject& subject) {
  const bool is_tensors = has_tensors(finding.sites.front(), subject);
  // Native code that a script calls can leak as any other.
  const bool is_collected = is_for_collector(finding.origin.stack);
  if (!finding.held_by && !is_tensors && !is_collected && (finding.kind == "leak" || finding.space != Space::host))
    return;
  std::erase_if(finding.evidence, [&](const std::string& sentence) {
    return sentence.ends_with("the fault may be either's.") || (is_tensors && sentence.starts_with("Each came from"));
  });
  finding.blame = Blame::program;
  // A new arena is no step of the program's.
  if (subject.state.sites[finding.sites.front()].kind == ledger::Kind::anonymous_map && finding.pace &&
      !finding.pace->is_marked)
    finding.pace.reset();
  finding.kind = "growth";
  if (finding.held_by) {
    finding.evidence.insert(finding.evidence.begin(), fmt::format("It is held by {}.", finding.held_by->path));
    finding.remedy = remedy_for(*finding.held_by, is_tensors && finding.space == Space::device);
    return;
  }
  if (finding.origin.language == trace::Language::python)
    finding.evidence.insert(finding.evidence.begin(),
                            "No variable was seen to hold it, in the time that a look may take.");
  finding.remedy = "Find what keeps this line's results, such as a list or a cache, and keep only the last few.";
}

void point_to_pile(Finding& failure, const Findings& findings, const Subject& subject) {
  const auto rank = [](const Finding& pile) { return std::pair(pile.amount.bytes, pile.sites); };
  const Finding* largest = nullptr;
  for (const Finding& pile : findings) {
    if (!is_pile(pile) || !pile.held_by || pile.space != failure.space ||
        whole_to_problem * pile.amount.bytes < subject.peak(pile.space))
      continue;
    if (largest == nullptr || rank(pile) > rank(*largest)) largest = &pile;
  }
  if (largest == nullptr || !largest->held_by) return;
  failure.remedy = fmt::format("{} had piled up in {}. {}", size_text(largest->amount), largest->held_by->container,
                               largest->remedy);
}

}  // namespace

void refine_script_piles(Findings& findings, const Subject& subject) {
  std::set<Space> exhausted;
  for (const Finding& finding : findings) {
    if (finding.kind == "out-of-memory" && finding.severity == Severity::problem) exhausted.insert(finding.space);
  }
  Findings others;
  // In the order in which they were found, so that the names of variables decide nothing.
  std::vector<Findings> groups;
  std::map<std::pair<Space, std::string>, std::size_t> by_keeper;
  for (Finding& finding : findings) {
    if (!is_ours(finding, subject)) {
      others.push_back(std::move(finding));
      continue;
    }
    finding.held_by = keeper_of_pile(finding.sites, finding.amount.bytes, subject);
    if (is_ordinary(finding, exhausted.contains(finding.space), subject)) continue;
    std::size_t place = groups.size();
    if (finding.held_by)
      place = by_keeper.try_emplace({finding.space, finding.held_by->container}, place).first->second;
    groups.resize(std::max(groups.size(), place + 1));
    groups[place].push_back(std::move(finding));
  }
  findings = std::move(others);
  for (Findings& group : groups) {
    Finding pile = merged(std::move(group), subject);
    if (is_slight(pile, subject)) continue;
    if (pile.pace && !pile.pace->has_run_out && exhausted.contains(pile.space)) pile.pace->is_bounded = false;
    reword(pile, subject);
    findings.push_back(std::move(pile));
  }
  for (Finding& finding : findings) {
    if (finding.kind == "out-of-memory" && finding.severity == Severity::problem)
      point_to_pile(finding, findings, subject);
  }
}

}  // namespace tallymem::findings
