#include "ledger/balance.h"

#include <algorithm>

namespace tallymem::ledger {
namespace {

std::vector<Balance> balances(const State& state, std::optional<Moment> moment) {
  const auto index = static_cast<std::size_t>(moment.value_or(Moment::peak));
  const auto serial_of = [&](BookId book) { return moment ? state.books[book].moments[index].serial : 0; };

  std::vector<Balance> all;
  for (BookId id = 0; id < state.books.size(); ++id) {
    const Book& book = state.books[id];
    const Snapshot& then = book.moments[index];
    all.push_back(serial_of(id) != 0 ? Balance{id, then.time, then.figure, then.total}
                                     : Balance{id, state.progress.time, book.figure, book.total});
  }
  for (SiteId id = 0; id < state.sites.size(); ++id) {
    const Site& site = state.sites[id];
    const bool changed_since = serial_of(site.book) != 0 && site.then_serial[index] == serial_of(site.book);
    const Amount amount = changed_since ? site.then[index] : site.now;
    if (amount != Amount{}) all[site.book].lines.push_back({id, amount});
  }
  if (moment && moment != Moment::teardown)
    std::erase_if(all, [&](const Balance& balance) { return serial_of(balance.book) == 0; });
  for (Balance& balance : all) {
    std::ranges::stable_sort(balance.lines, std::greater{},
                             [](const Balance::Line& line) { return line.amount.bytes; });
  }
  return all;
}

}  // namespace

std::vector<Balance> balances_now(const State& state) { return balances(state, std::nullopt); }

std::vector<Balance> balances_at(const State& state, Moment moment) { return balances(state, moment); }

}  // namespace tallymem::ledger
