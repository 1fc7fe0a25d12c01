#include "findings/pile_text.h"

#include <algorithm>

#include "findings/host_failure.h"
#include "findings/phrases.h"
#include "findings/places.h"
#include "findings/steps.h"
#include "findings/tensors.h"
#include "libraries/rows.h"

namespace tallymem::findings {
namespace {

using ledger::Kind;

/// The remedy for what a library leaves of a heap that it sets up again and again, if the stack is that of one.
std::string_view heap_remedy(const LeftOver& left, const Owner& owner) {
  if (left.site->kind != Kind::reservation && left.site->kind != Kind::physical && left.site->kind != Kind::descriptor)
    return "";
  if (owner.row != nullptr && !owner.row->when_cycled.empty()) return owner.row->when_cycled;
  for (const libraries::LibraryRow& library : libraries::rows::all) {
    if (std::ranges::count(left.origin->libraries, library.name, &Origin::Passed::name) != 0 &&
        !library.objects.empty() && !library.objects.front().when_cycled.empty()) {
      return library.objects.front().when_cycled;
    }
  }
  return "";
}

std::string library_text(const std::string& library, const Subject& subject) {
  for (const auto& [name, version] : subject.dictionary.versions) {
    if (subject.name(name) == library) return fmt::format("{} {}", library, version);
  }
  return library;
}

void blame_library(Finding& finding, const LeftOver& left, const Owner& owner, const Subject& subject) {
  finding.blame = Blame::library;
  const std::string library = library_text(owner.library, subject);
  if (left.is_orphaned()) {
    finding.evidence.push_back(fmt::format(
        "The leak is inside {}, and not in the program: {} of the {}s made {} were destroyed, and this stayed.",
        library, subject.state.sites[left.site->owner_site].destroyed, owner.name, origin_text(*owner.origin)));
    finding.remedy = fmt::format("Make one {} and keep it, and report this to the makers of {}, or upgrade it.",
                                 owner.name, library);
  } else {
    finding.evidence.push_back(fmt::format("It piles up inside {}, for the {} made {}, and not in the program.",
                                           library, owner.name, origin_text(*owner.origin)));
    finding.remedy = fmt::format("Destroy the {} with {} now and then, and report this to the makers of {}.",
                                 owner.name, owner.release_call, library);
  }
}

void blame_either(Finding& finding, const Owner& owner, const Subject& subject) {
  const std::string library = library_text(owner.library, subject);
  finding.blame = Blame::unknown;
  finding.evidence.push_back(fmt::format(
      "{} took it, and tallymem cannot see for which of its objects, so the fault may be either's.", library));
  finding.remedy = fmt::format(
      "Destroy the {0} objects that are made here, or make one and reuse it. If the program does destroy them all, the "
      "leak is inside {0}: report it to its makers.",
      owner.library);
}

bool is_untouched(const Finding& finding, const Subject& subject) {
  const auto& census = subject.state.host.at_peak;
  if (!census || finding.sites.empty()) return false;
  const auto part = std::ranges::find(census->untouched, finding.sites.front(), &ledger::Holder::site);
  return part != census->untouched.end() && 2 * part->amount.bytes > subject.state.sites[part->site].sizes.top.height;
}

}  // namespace

Finding describe_pile(LeftOverGroup group, const Subject& subject, std::string_view fate,
                      const std::optional<Trend>& trend) {
  const LeftOver& left = *group.largest;
  const Owner owner = owner_of(left.id, subject);
  Finding& finding = group.finding;
  finding.severity = Severity::problem;
  finding.summary = fmt::format("{}, {}", amount_text(group, subject), fate);
  if (trend) finding.pace = find_pace(group, *trend, subject);
  if (finding.pace && (is_untouched(finding, subject) || was_killed_for_memory(subject)))
    finding.pace->is_bounded = false;
  if (left.is_object()) {
    finding.blame = Blame::program;
    finding.remedy = with_cure(
        fmt::format("Destroy each with {} when it is done with, or make one and reuse it.", owner.release_call), owner);
  } else if (left.site->owner_site != ledger::no_id) {
    blame_library(finding, left, owner, subject);
  } else if (!owner.library.empty()) {
    blame_either(finding, owner, subject);
  } else if (left.space == trace::Space::host && left.origin->language == trace::Language::python) {
    finding.blame = Blame::unknown;
    finding.remedy =
        "Compiled code that this line calls takes it. Close or release what that returns, as its manual says; if the "
        "program does, report it to that code's makers.";
  } else if (owner.could_be_a_buffer) {
    finding.blame = Blame::program;
    finding.remedy = fmt::format(
        "Release each with {} when it is done with, let a tallymem::buffer own it, or reuse one.", owner.release_call);
  } else {
    finding.blame = Blame::program;
    finding.remedy =
        fmt::format("Release each with {} when it is done with, or {} and reuse it.", owner.release_call,
                    row_of(left.site->kind).role == ledger::Role::allocation ? "allocate once" : "make one");
  }
  if (const std::string_view remedy = heap_remedy(left, owner); !remedy.empty()) finding.remedy = remedy;
  if (const std::string devices = devices_text(group.devices);
      subject.dictionary.devices.size() > 1 && !devices.empty())
    finding.summary = fmt::format("{} on {}, {}", amount_text(group, subject), devices, fate);
  if (!subject.state.complete) finding.evidence.emplace_back("The trace lacks events, so the amount may not be exact.");
  const Amount& amount = finding.amount;
  const std::string each =
      amount.bytes != 0 && amount.count > 1
          ? fmt::format(" and holds {} on average", size_text(quotient(amount.bytes, amount.count)))
          : "";
  const std::string source = has_tensors(left.id, subject) ? "is a " + owner.noun : "came from " + owner.call;
  finding.evidence.push_back(fmt::format("{} {}{}.", amount.count == 1 ? "It" : "Each", source, each));
  return std::move(finding);
}

void tell_of_rate(Finding& finding, const Trend& trend, const Subject& subject) {
  if (finding.amount.bytes == 0 || trend.top <= 0) return;
  const double rate =
      trend.rate_until(trend.last.time) * static_cast<double>(finding.amount.bytes) / static_cast<double>(trend.top);
  std::string sentence = fmt::format("Once under way, it rose by {} a second for {}.", size_text(rate),
                                     duration_text(trend.last.time - std::min(trend.settled.time, trend.last.time)));
  const double seconds = static_cast<double>(subject.host_limit() - subject.peak(trace::Space::host)) / rate;
  if (is_untouched(finding, subject)) {
    sentence += " Most of it is never touched, and so takes addresses and no memory.";
  } else if (finding.space == trace::Space::host && !finding.pace && seconds > 0 && !was_killed_for_memory(subject)) {
    sentence +=
        fmt::format(" At this rate, the {} that it may have will run out in {}.", size_text(subject.host_limit()),
                    duration_text(whole_number<trace::Nanoseconds>(seconds * 1e9)));
  }
  // The pace says it better, and will come first.
  finding.evidence.insert(finding.pace ? finding.evidence.end() : finding.evidence.begin(), sentence);
}

void drop_parts(std::vector<LeftOver>& piles) {
  std::set<ledger::SiteId> parts;
  for (const LeftOver& left : piles) parts.insert(left.parts.begin(), left.parts.end());
  std::erase_if(piles, [&](const LeftOver& left) { return parts.contains(left.id); });
}

}  // namespace tallymem::findings
