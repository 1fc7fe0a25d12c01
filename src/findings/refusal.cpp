#include "findings/refusal.h"

#include <algorithm>

#include "findings/phrases.h"
#include "findings/piling.h"

namespace tallymem::findings {
namespace {

using ledger::Sequel;

bool ends_a_pile(const ledger::Failure& failure, const Subject& subject) {
  return std::ranges::any_of(find_left_over(subject), [&](const LeftOver& left) {
    return failure_at_top(left, subject.state) == &failure && piles_up(left, subject);
  });
}

/// The same stack has had what it asked for before, so it was finding out how much there is.
bool was_a_search(const ledger::Failure& failure, const Subject& subject) {
  return std::ranges::any_of(subject.state.sites, [&](const ledger::Site& site) {
    if (site.stack != failure.stack || site.climb.made == 0) return false;
    const bool tried_sizes = site.now.count == 0 && site.emptied == site.climb.made && site.rounds < 3;
    const bool filled_up = site.rounds == 1 && site.climb.made > 1;
    return tried_sizes || filled_up;
  });
}

}  // namespace

std::optional<std::string> why_harmless(const ledger::Failure& failure, const Subject& subject) {
  if (failure.library_call != trace::NameId{} && !failure.library_code) {
    // It may have died in that call, or be in it still.
    const bool is_unfinished =
        subject.ended_badly && failure.sequel == Sequel::nothing && failure.launches == subject.state.progress.launches;
    if (is_unfinished) return std::nullopt;
    return fmt::format("{} did without it and reported no error, so the library was only probing.",
                       subject.name(failure.library_call));
  }
  if (failure.sequel >= Sequel::same_size) return "A later attempt succeeded.";
  if (subject.ended_badly || ends_a_pile(failure, subject)) return std::nullopt;
  if (failure.sequel != Sequel::nothing) return "The program went on with less.";
  if (!subject.cut_off && was_a_search(failure, subject)) return "The program was finding out how much it could have.";
  return std::nullopt;
}

}  // namespace tallymem::findings
