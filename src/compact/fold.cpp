#include "compact/fold.h"

#include "ledger/histories.h"
#include "ledger/sums.h"
#include "trace/read_ahead.h"

namespace tallymem::compact {
namespace {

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
    for (std::span<const trace::Event> events; !(events = batches.next()).empty();) timeline.apply(events);
  }
  ledger::Courses courses = std::move(timeline).take_courses();
  return {{reader.position(), std::move(ledger).take_state(), std::move(courses)}, reader.spent_files()};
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
