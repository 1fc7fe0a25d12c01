#include "compare/comparison.h"

#include <algorithm>
#include <deque>
#include <set>

#include "compare/doubts.h"

namespace tallymem::compare {
namespace {

using Moment = report::At::Moment;
using trace::Space;

/// The resident size of one program differs by about this from run to run: the kernel maps a file's neighbouring pages
/// if it has them, and counts pages in batches. As a variance, it makes an error of 2 MiB.
constexpr auto resident_variance =
    static_cast<std::int64_t>((2 << 20) / Amount::deviations * (2 << 20) / Amount::deviations);

/// From the strictest: the rank with the command line, with the program, and alone. Folders differ between builds.
std::pair<int, std::vector<std::string>> identity(const Process& process, int looseness) {
  std::vector<std::string> words = process.image.command;
  for (std::string& word : words) word.erase(0, word.rfind('/') + 1);
  if (looseness != 0) words.resize(looseness == 1 ? 1 : 0);
  return {process.image.header.rank, words};
}

std::vector<ProcessChange> pair_processes(const Side& before, const Side& after) {
  std::vector<ProcessChange> pairs;
  pairs.reserve(after.processes.size());
  for (const Process& process : after.processes) pairs.push_back({nullptr, &process});
  std::set<const Process*> taken;
  for (int looseness = 0; looseness < 3; ++looseness) {
    std::map<std::pair<int, std::vector<std::string>>, std::deque<const Process*>> waiting;
    for (const Process& process : before.processes) {
      if (!taken.contains(&process)) waiting[identity(process, looseness)].push_back(&process);
    }
    for (ProcessChange& pair : pairs) {
      auto& alike = waiting[identity(*pair.after, looseness)];
      // With no rank and another name, it can only be the program itself.
      const bool may_match = looseness < 2 || pair.after->image.header.rank >= 0 || &pair == pairs.data();
      if (pair.before != nullptr || alike.empty() || !may_match) continue;
      taken.insert(pair.before = alike.front());
      alike.pop_front();
    }
  }
  for (const Process& process : before.processes) {
    if (!taken.contains(&process)) pairs.push_back({&process, nullptr});
  }
  std::ranges::stable_sort(pairs, {}, [](const ProcessChange& pair) { return pair.image().header.rank; });
  return pairs;
}

Amount total_in(const Stocks& stocks, Space space) {
  Amount total;
  for (const auto& [entry, stock] : stocks) total += entry.space == space ? stock.amount : Amount{};
  return total;
}

/// What may be used of a host's figures, so that the two sides are of one kind.
struct Basis {
  bool has_resident = true;
  bool has_rows = true;
  bool lacks_census = false;
  /// A process that did not exit has only the peak that `run` last saw, which may be far short.
  bool is_resident_sure = true;

  void admit(const Process* process, Moment moment) {
    if (process == nullptr) return;
    // What is resident in a fork is mostly its parent's.
    if (process->image.header.host.is_forked != 0) has_resident = has_rows = false;
    if (process->stocks.empty() && !process->has_moment && moment != Moment::end) return;
    lacks_census |= moment != Moment::peak && !process->census;
    has_resident &= !lacks_census;
    is_resident_sure &= moment != Moment::peak || process->image.header.exited != 0;
    has_rows &= process->census && process->census->figure >= process->census->allocated;
  }
};

struct HostFigures {
  Amount allocated;
  /// 0 if it is not known.
  Amount resident;

  [[nodiscard]] Amount total() const {
    return {std::max(allocated.bytes, resident.bytes), 0,
            (allocated.bytes + allocated.noise() > resident.bytes ? allocated.variance : 0) +
                (resident.bytes > allocated.bytes ? resident.variance : 0)};
  }
};

/// A census is only near the peak, by a distance that differs from run to run, so there the true heights count.
HostFigures figures_of(const Process& process, Moment moment, Basis basis) {
  const Amount listed = total_in(process.stocks, Space::host);
  const bool is_peak = moment == Moment::peak;
  const Bytes counted = process.census ? process.census->figure : 0;
  return {{std::max(is_peak ? process.allocated_peak : 0, listed.bytes), 0, listed.variance},
          {basis.has_resident ? std::max(counted, is_peak ? process.resident_peak : 0) : 0, 0, resident_variance}};
}

struct HeapFigures {
  Bytes resident = 0;
  /// It is what the sampled blocks leave, and so no surer than those.
  Amount free;
};

/// None at the peak, where free heap counts.
std::optional<HeapFigures> heap_of(const Process* process, Moment moment) {
  if (process == nullptr || moment == Moment::peak || !process->census) return std::nullopt;
  HeapFigures heap;
  for (const ledger::ArenaUse& use : process->census->arenas) {
    heap.resident += use.resident;
    heap.free += {use.free, 0, use.live.variance};
  }
  return heap;
}

/// What a limit leaves out on each side. A change in the heap's pages is put down to free heap as far as the sample
/// allows, so that the sample's error neither feigns a rise nor hides one outside the heap.
Change free_heap_of(const std::optional<HeapFigures>& before, const std::optional<HeapFigures>& after) {
  const Change free{before ? before->free : Amount{}, after ? after->free : Amount{}};
  if (!before || !after) return free;
  const Bytes rise = bounded(after->resident - before->resident, free.least(), free.bytes() + free.error());
  return {{free.before.bytes}, {free.before.bytes + rise}};
}

void read_gauges(const Process* process, Moment moment, Basis basis, const Change& free_heap, Amount Change::* side,
                 HostGauges& gauges) {
  if (process == nullptr) return;
  HostFigures figures = figures_of(*process, moment, basis);
  const bool has_resident = figures.resident.bytes != 0;
  const auto read = [&](Change Gauge::* part) {
    gauges.total.*part.*side = figures.total();
    gauges.resident.*part.*side = has_resident && basis.is_resident_sure ? figures.resident : figures.total();
  };
  read(&Gauge::whole);
  if (has_resident) figures.resident += {-(free_heap.*side).bytes, 0, (free_heap.*side).variance};
  read(&Gauge::firm);
}

/// Adds the rows between what is allocated on the host and its total.
Amount settle_host(const Process& process, Moment moment, Basis basis, Stocks& all) {
  const Amount listed = total_in(process.stocks, Space::host);
  const Bytes counted = process.census ? process.census->figure : 0;
  const HostFigures figures = figures_of(process, moment, basis);
  const Amount total = figures.total();
  Bytes rest = total.bytes - listed.bytes;
  const auto add_row = [&](std::string_view kind, std::string_view label, Bytes bytes) {
    // They are what the sampled blocks leave, and so no surer than those.
    const std::int64_t variance = listed.variance + (figures.resident.bytes != 0 ? resident_variance : 0);
    if (bytes != 0) add(all, {Space::host, std::string(kind), std::string(label)}, {{bytes, 0, variance}});
    rest -= bytes;
  };
  if (basis.has_rows && process.census) {
    for (const auto& [kind, bytes] : process.census->rows)
      add_row(ledger::row_of(kind).name, ledger::row_of(kind).label, bytes);
    add_row("unexplained", "unexplained", rest - (total.bytes - counted));
  }
  add_row("not-itemised", "not itemised", rest);
  return total;
}

struct Gathered {
  Stocks stocks;
  Places places;
  bool is_by_place = true;

  std::array<Amount, trace::space_count> take(const Process* process, Moment moment, Basis basis) {
    std::array<Amount, trace::space_count> totals{};
    if (process == nullptr) return totals;
    for (const auto& [entry, stock] : process->stocks) {
      Entry shown = entry;
      if (!is_by_place) shown.place.reset();
      add(stocks, shown, is_by_place ? stock : Stock{stock.amount});
      totals[static_cast<std::size_t>(entry.space)] += stock.amount;
    }
    totals[static_cast<std::size_t>(Space::host)] = settle_host(*process, moment, basis, stocks);
    for (const auto& [place, habits] : process->places) {
      places[place].build_id = habits.build_id;
      places[place].by_call.insert(habits.by_call.begin(), habits.by_call.end());
    }
    return totals;
  }

  /// The site of a bad free or a failure may have allocated nothing.
  void take(std::span<const findings::Finding> findings) {
    for (const findings::Finding& finding : findings) {
      if (const auto place = place_of(finding.origin)) places.try_emplace(*place, Habits{{{finding.kind, {}}}});
    }
  }
};

/// A place before, in the terms of after. One that has gone must not be taken for what now stands there.
std::optional<Place> translated(std::optional<Place> place, const std::map<Place, Place>& matches) {
  if (!place) return place;
  if (const auto match = matches.find(*place); match != matches.end()) return match->second;
  place->position = -1 - place->position;
  return place;
}

std::vector<EntryChange> changed_entries(const Stocks& before, const Stocks& after,
                                         const std::map<Place, Place>& matches) {
  std::map<Entry, EntryChange> all;
  for (const auto& [entry, stock] : before) {
    Entry now = entry;
    now.place = translated(entry.place, matches);
    all[now] = {entry, {stock.amount}, stock, stock.site};
  }
  for (const auto& [entry, stock] : after) {
    EntryChange& changed = all[entry];
    changed = {entry, {changed.change.before, stock.amount}, stock, changed.site_before};
  }
  std::vector<EntryChange> entries;
  for (auto& [entry, changed] : all) {
    if (changed.change.bytes() != 0) entries.push_back(std::move(changed));
  }
  std::ranges::stable_sort(entries, std::greater{},
                           [](const EntryChange& one) { return std::abs(one.change.bytes()); });
  return entries;
}

void compare_findings(Comparison& comparison, const std::map<Place, Place>& matches) {
  using Key = std::tuple<std::string, findings::Severity, Space, std::string, std::optional<Place>>;
  const auto key_of = [&](const findings::Finding& finding, bool is_before) {
    const std::optional<Place> place =
        have_same_names(comparison.before, comparison.after) ? place_of(finding.origin) : std::nullopt;
    return Key{finding.kind, finding.severity, finding.space, finding.owner,
               is_before ? translated(place, matches) : place};
  };
  std::set<Key> before;
  std::set<Key> after;
  for (const findings::Finding& finding : comparison.before.findings) before.insert(key_of(finding, true));
  for (const findings::Finding& finding : comparison.after.findings) {
    after.insert(key_of(finding, false));
    if (!before.contains(key_of(finding, false))) comparison.new_findings.push_back(&finding);
  }
  for (const findings::Finding& finding : comparison.before.findings) {
    if (!after.contains(key_of(finding, true))) comparison.gone_findings.push_back(&finding);
  }
}

}  // namespace

Comparison compare(const Side& before, const Side& after) {
  Comparison comparison{.before = before, .after = after, .processes = pair_processes(before, after)};
  Gathered old{.is_by_place = have_same_names(before, after)};
  Gathered now = old;
  for (ProcessChange& pair : comparison.processes) {
    Basis basis;
    basis.admit(pair.before, before.at.moment);
    basis.admit(pair.after, after.at.moment);
    pair.lacks_census = basis.lacks_census;
    const Change free_heap = free_heap_of(heap_of(pair.before, before.at.moment), heap_of(pair.after, after.at.moment));
    read_gauges(pair.before, before.at.moment, basis, free_heap, &Change::before, pair.host);
    read_gauges(pair.after, after.at.moment, basis, free_heap, &Change::after, pair.host);
    pair.host.total.base = pair.host.resident.base = pair.host.total.whole.before.bytes;
    comparison.host.total += pair.host.total;
    comparison.host.resident += pair.host.resident;
    const auto old_totals = old.take(pair.before, before.at.moment, basis);
    const auto new_totals = now.take(pair.after, after.at.moment, basis);
    for (std::size_t space = 0; space < trace::space_count; ++space)
      comparison.totals[space] += pair.totals[space] = {old_totals[space], new_totals[space]};
  }
  old.take(before.findings);
  now.take(after.findings);
  const std::map<Place, Place> matches = match_places(old.places, now.places);
  comparison.entries = changed_entries(old.stocks, now.stocks, matches);
  compare_findings(comparison, matches);
  comparison.doubts = doubts_about(comparison);
  return comparison;
}

}  // namespace tallymem::compare
