#include <algorithm>
#include <functional>

#include "compare/present.h"
#include "findings/phrases.h"
#include "findings/places.h"
#include "report/terminal.h"

namespace tallymem::compare {
namespace {

using findings::counted;
using findings::size_text;

constexpr const char* space_words[] = {"device memory", "pinned memory", "host memory", "address space"};
constexpr const char* space_titles[] = {"Device memory", "Pinned host memory", "The host", "Address space"};
constexpr const char* resident_words = "resident host memory";

/// What one screen has room for.
constexpr std::size_t entries_in_all = 10;
constexpr std::size_t most_findings = 3;
constexpr std::size_t most_processes = 2;

constexpr std::size_t name_width = 40;
constexpr std::size_t label_column = 37;

std::string signed_size(Bytes bytes) { return (bytes > 0 ? "+" : "") + size_text(bytes); }

std::string percentage(const Change& change) {
  if (change.before.bytes <= 0) return "";
  const double percent = 100 * static_cast<double>(std::abs(change.bytes())) / static_cast<double>(change.before.bytes);
  return percent < 0.1 ? " (under 0.1%)" : fmt::format(" ({:.{}f}%)", percent, percent < 10 ? 1 : 0);
}

std::string movement(const Change& change, std::string_view what) {
  return fmt::format("{} {} by {}{}", what, change.bytes() > 0 ? "rose" : "fell", size_text(std::abs(change.bytes())),
                     percentage(change));
}

std::string moment_text(const report::At& at) {
  constexpr const char* moments[] = {"its peak", "the end", "the failure"};
  return at.moment == report::At::Moment::second ? fmt::format("{} s", at.seconds)
                                                 : moments[static_cast<int>(at.moment)];
}

bool is_problem(const findings::Finding* finding) { return finding->severity == findings::Severity::problem; }
bool is_empty(const Change& change) { return change.before.bytes == 0 && change.after.bytes == 0; }

class DiffText {
 public:
  DiffText(const Comparison& comparison, bool all) : comparison_(comparison), all_(all) {}

  std::string write() {
    headline();
    findings(comparison_.before.lacks_events() ? "Perhaps new" : "New", comparison_.new_findings);
    findings(comparison_.after.lacks_events() ? "Perhaps gone" : "Gone", comparison_.gone_findings);
    if (!std::ranges::all_of(comparison_.totals, is_empty)) {
      text_ += '\n';
      row("before", "after", "change", "");
    }
    const auto changed = std::ranges::count_if(comparison_.totals, &Change::is_sure);
    for (std::size_t space = 0; space < trace::space_count; ++space) {
      const Change& total = comparison_.totals[space];
      if (is_empty(total)) continue;
      row(total, space_titles[space]);
      entries(space, total.is_sure() ? std::max<std::size_t>(quotient(entries_in_all, changed), 3) : 3);
      if (static_cast<trace::Space>(space) == trace::Space::host && has_own_resident_change())
        row(comparison_.host.resident.whole, "  (of the total) resident");
      processes(space);
    }
    if (!comparison_.doubts.empty()) text_ += '\n';
    for (const Doubt& doubt : comparison_.doubts) text_ += report::paragraph("Note: " + doubt.text, 2);
    return std::move(text_);
  }

 private:
  void row(const std::string& before, const std::string& after, const std::string& change, const std::string& label) {
    text_ += report::paragraph(
        fmt::format("{:>10} {:>10} {:>11}{}{}", before, after, change, label.empty() ? "" : "  ", label), label_column);
  }

  void row(const Change& change, const std::string& label) {
    const std::string error = change.error() == 0 || change.bytes() == 0 ? ""
                              : change.is_sure() ? " (±" + size_text(change.error()) + ")"
                                                 : " (within the error of ±" + size_text(change.error()) + ")";
    row(size_text(change.before.bytes), size_text(change.after.bytes), signed_size(change.bytes()), label + error);
  }

  /// One that the total does not tell, since much of that was never touched.
  [[nodiscard]] bool has_own_resident_change() const {
    const Change& resident = comparison_.host.resident.whole;
    const Change& total = comparison_.host.total.whole;
    return resident.is_sure() &&
           (!total.is_sure() || std::abs(resident.bytes() - total.bytes()) > std::max(resident.error(), total.error()));
  }

  void headline() {
    std::vector<std::string> parts;
    for (std::size_t space = 0; space < trace::space_count; ++space) {
      if (comparison_.totals[space].is_sure()) parts.push_back(movement(comparison_.totals[space], space_words[space]));
    }
    if (has_own_resident_change()) parts.push_back(movement(comparison_.host.resident.whole, resident_words));
    const auto name = [](const Side& side) {
      return fmt::format("{} at {}", findings::shortened(side.path, name_width), moment_text(side.at));
    };
    const auto problems = std::ranges::count_if(comparison_.new_findings, is_problem);
    text_ += report::paragraph(
        fmt::format("tallymem: from {} to {}, {}.{}", name(comparison_.before), name(comparison_.after),
                    parts.empty() ? "no total changed measurably" : findings::listed(parts),
                    problems == 0 ? "" : " " + counted(problems, "new problem") + "."),
        2);
  }

  void findings(std::string_view title, std::vector<const findings::Finding*> found) {
    if (!all_) std::erase_if(found, std::not_fn(is_problem));
    if (!found.empty()) text_ += '\n';
    for (const findings::Finding* finding : std::span(found).first(shown(found.size(), most_findings))) {
      const std::string where = finding->origin.stack.empty() ? "" : ", " + findings::origin_text(finding->origin);
      text_ += report::paragraph(fmt::format("{} {} ({}): {}{}", title, is_problem(finding) ? "problem" : "note",
                                             finding->kind, finding->summary, where),
                                 2);
    }
    if (!all_ && found.size() > most_findings)
      text_ += fmt::format("and {} more; --all shows them\n", found.size() - most_findings);
  }

  [[nodiscard]] std::size_t shown(std::size_t count, std::size_t most) const {
    return all_ ? count : std::min(count, most);
  }

  void entries(std::size_t space, std::size_t room) {
    std::size_t listed = 0;
    std::size_t others = 0;
    Bytes by_others = 0;
    for (const EntryChange& changed : comparison_.entries) {
      if (changed.entry.space != static_cast<trace::Space>(space)) continue;
      if (!all_ && (listed == room || !changed.change.is_sure())) {
        ++others;
        by_others += changed.change.bytes();
        continue;
      }
      ++listed;
      const std::string& where = changed.latest.where;
      row(changed.change,
          fmt::format("  {}: {}{}{}", changed.verb(), changed.entry.owner, where.empty() ? "" : " ", where));
    }
    if (others != 0 && (listed != 0 || comparison_.totals[space].is_sure()))
      row("", "", signed_size(by_others),
          fmt::format("  in {}; --all shows them", counted(others, "smaller or unsure change")));
  }

  /// Another way to divide the same total, which tells something only if the processes differ.
  void processes(std::size_t space) {
    std::vector<const ProcessChange*> users;
    for (const ProcessChange& process : comparison_.processes) {
      if (!is_empty(process.totals[space])) users.push_back(&process);
    }
    const std::size_t count = users.size();
    std::erase_if(users, [&](const ProcessChange* user) { return !user->totals[space].is_sure(); });
    if (count < 2) return;
    std::ranges::stable_sort(users, std::greater{},
                             [&](const ProcessChange* user) { return std::abs(user->totals[space].bytes()); });
    for (const ProcessChange* user : std::span(users).first(shown(users.size(), most_processes))) {
      const trace::Image& image = user->image();
      row(user->totals[space],
          fmt::format("  (by process, 1 of {}) {}{}", count,
                      image.header.rank >= 0
                          ? fmt::format("rank {}", image.header.rank)
                          : fmt::format("process {}: {}", image.header.pid,
                                        findings::shortened(report::shell_words(image.command), name_width)),
                      user->before == nullptr  ? ", which is new"
                      : user->after == nullptr ? ", which is gone"
                                               : ""));
    }
  }

  const Comparison& comparison_;
  bool all_;
  std::string text_;
};

}  // namespace

std::string to_text(const Comparison& comparison, bool all) { return DiffText(comparison, all).write(); }

std::string to_text(const Breach& breach) {
  const char* what = breach.is_resident ? resident_words : space_words[static_cast<std::size_t>(breach.space)];
  return fmt::format("{}{}, which is above {}", movement(breach.change, what),
                     breach.rank ? fmt::format(" in rank {}", *breach.rank) : "", breach.threshold);
}

}  // namespace tallymem::compare
