#include "compact/fold.h"

#include "ledger/histories.h"
#include "ledger/sums.h"
#include "trace/read_ahead.h"

namespace tallymem::compact {
namespace {

/// Of the program's snapshots, so many of the first and of the last are kept.
constexpr std::ptrdiff_t first_marked = 8, last_marked = 24;

void mark(std::vector<ledger::Marked>& marked, trace::Nanoseconds time, const ledger::State& state) {
  std::vector<ledger::Balance> balances = ledger::balances_now(state);
  if (state.host.book != ledger::no_id) balances[state.host.book] = ledger::host_balance_now(state);
  for (ledger::Balance& balance : balances) {
    balance.time = time;
    const std::size_t lines = ledger::named_lines(balance, state);
    for (; balance.lines.size() > lines; balance.lines.pop_back()) balance.total -= balance.lines.back().amount.bytes;
  }
  marked.push_back({time, std::move(balances)});
  if (std::ssize(marked) > first_marked + last_marked) marked.erase(marked.begin() + first_marked);
}

Fold fold_with(const trace::Image& image, std::uint64_t bytes, const Detail& detail,
               const std::vector<ledger::Watch>& watches) {
  ledger::Checkpoint start = ledger::read_checkpoint(image);
  start.state.past.is_kept = true;
  if (!watches.empty()) ledger::set_watches(start.state, watches);
  ledger::Ledger ledger(std::move(start.state));
  ledger::Timeline timeline(ledger, detail.points, std::move(start.courses));
  timeline.pass_over_ripples();
  trace::EventReader reader(image, trace::EventReader::Purpose::fold, start.position);
  reader.stop_after(bytes);
  {
    trace::ReadAhead batches(reader);
    for (std::span<const trace::Event> events; !(events = batches.next()).empty();) {
      for (auto next = events.begin(); (next = std::ranges::find_if(events, trace::is_snapshot)) != events.end();
           events = {next + 1, events.end()}) {
        timeline.apply({events.begin(), next + 1});
        mark(start.marked, next->time(), ledger.state());
      }
      timeline.apply(events);
    }
  }
  ledger::Courses courses = std::move(timeline).take_courses();
  return {{reader.position(), std::move(ledger).take_state(), std::move(courses), std::move(start.marked)},
          reader.spent_files()};
}

}  // namespace

Detail Detail::for_share(std::uint64_t bytes) {
  // A holding is stored in about 10 bytes, a point with its changes in up to 1 KiB, and a tenancy in about 20 bytes.
  return {.holdings = std::clamp<std::uint64_t>(bytes >> 10, 1 << 10, 1 << 20),
          .points = std::clamp<std::uint64_t>(bytes >> 15, 64, 4000),
          .ended_tenancies = std::clamp<std::uint64_t>(bytes >> 11, 256, 8192)};
}

Fold fold(const trace::Image& image, std::uint64_t bytes, const Detail& detail) {
  Fold result = fold_with(image, bytes, detail, {});
  const std::vector<ledger::Watch> wanted = ledger::addresses_in_question(result.checkpoint.state);
  const auto is_watched = [&](const ledger::Watch& watch) {
    return ledger::watch_of(result.checkpoint.state, watch.address, watch.until) != nullptr;
  };
  if (!std::ranges::all_of(wanted, is_watched)) {
    result = {};
    result = fold_with(image, bytes, detail, wanted);
  }
  ledger::sum_holdings(result.checkpoint.state, detail.holdings);
  ledger::forget_ended(result.checkpoint.state.past, detail.ended_tenancies);
  return result;
}

}  // namespace tallymem::compact
