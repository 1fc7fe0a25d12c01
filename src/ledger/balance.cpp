#include "ledger/balance.h"

#include <algorithm>

namespace tallymem::ledger {
namespace {

/// A census stands for a later moment while the holdings are within this of what they were.
constexpr Bytes allowed_drift(Bytes figure) { return figure / 16 + (1 << 20); }

/// The moment under which the book was kept, or nothing to take it as it stands.
std::optional<Moment> kept_as(const State& state, BookId id, std::optional<Moment> moment) {
  const Book& book = state.books[id];
  if (id == state.host.book && moment.value_or(Moment::teardown) == Moment::teardown) {
    const std::optional<Residence>& last = state.host.last;
    const bool is_recent = last && drift_since_census(state) <= allowed_drift(last->figure);
    return is_recent && !state.host.lacks_exit_census() ? std::optional(Moment::teardown) : std::nullopt;
  }
  return moment && book.moments[static_cast<std::size_t>(*moment)].serial != 0 ? moment : std::nullopt;
}

void sort_lines(Balance& balance) {
  std::ranges::stable_sort(balance.lines, std::greater{}, [](const Balance::Line& line) { return line.amount.bytes; });
}

std::vector<Balance> balances(const State& state, std::optional<Moment> moment) {
  std::vector<Balance> all;
  std::vector<std::optional<Moment>> kept;
  for (BookId id = 0; id < state.books.size(); ++id) {
    const Book& book = state.books[id];
    const std::optional<Moment> as = kept.emplace_back(kept_as(state, id, moment));
    const Snapshot then =
        as ? book.moments[static_cast<std::size_t>(*as)] : Snapshot{0, state.progress.time, book.figure, book.total};
    all.push_back({id, then.time, then.figure, then.total});
    if (id == state.host.book && then.figure)
      all.back().residence = as == Moment::peak ? state.host.at_peak : state.host.last;
  }
  for (SiteId id = 0; id < state.sites.size(); ++id) {
    const Site& site = state.sites[id];
    const std::optional<Moment> as = kept[site.book];
    const Amount amount = as ? amount_at(site, *as, state) : site.now;
    if (amount != Amount{}) all[site.book].lines.push_back({id, amount});
  }
  if (moment && moment != Moment::teardown)
    std::erase_if(all, [&](const Balance& balance) { return !kept[balance.book]; });
  std::ranges::for_each(all, sort_lines);
  return all;
}

}  // namespace

Bytes drift_since_census(const State& state) {
  if (!state.host.last) return 0;
  Bytes net = 0, risen = 0, fallen = 0;
  for (const Site& site : state.sites) {
    if (site.book != state.host.book) continue;
    const Amount& then = amount_at(site, Moment::teardown, state);
    const Amount change{.bytes = site.now.bytes - then.bytes, .variance = site.now.variance + then.variance};
    net += change.bytes;
    (change.bytes > 0 ? risen : fallen) += std::max<Bytes>(std::abs(change.bytes) - change.noise(), 0);
  }
  return std::max({std::abs(net), risen, fallen});
}

std::size_t named_lines(const Balance& balance, const State& state) {
  constexpr std::size_t most_on_host = 4096;
  return balance.book == state.host.book ? std::min(balance.lines.size(), most_on_host) : balance.lines.size();
}

std::vector<Balance> balances_now(const State& state) { return balances(state, std::nullopt); }

Balance host_balance_now(const State& state) {
  Balance balance{state.host.book, state.progress.time, std::nullopt, state.books[state.host.book].total};
  for (SiteId id = 0; id < state.sites.size(); ++id) {
    const Site& site = state.sites[id];
    if (site.book == balance.book && site.now != Amount{}) balance.lines.push_back({id, site.now});
  }
  sort_lines(balance);
  return balance;
}

const Amount& amount_at(const Site& site, Moment moment, const State& state) {
  const auto index = static_cast<std::size_t>(moment);
  return site.then_serial[index] == state.books[site.book].moments[index].serial ? site.then[index] : site.now;
}

std::vector<Balance> balances_at(const State& state, Moment moment) { return balances(state, moment); }

}  // namespace tallymem::ledger
