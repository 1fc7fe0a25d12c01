#include "ledger/saved_form.h"

#include "trace/error.h"
#include "trace/json_file.h"

namespace tallymem::ledger {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, time, launches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Climb::Point, when, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Climb, points, stride, top, steps, made, made_at_top)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Amount, bytes, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, book, kind, stack, call, context, now, then, then_serial, climb)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot, serial, time, figure, total, asked, settled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claim, site, released, on_device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Holding, key, bytes, site, parent, thread, variable, handles, children, descriptors,
                                   context, layer, keyed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Book, space, device, standing, total, asked, figure, read_at, observed,
                                   unexplained_at_observed, moments, open_calls, claims, leaving, sharers, swept,
                                   swept_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lane, thread, open_calls, released, leaving)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, stack, call, error, code, is_request, count, time, key, bytes, device,
                                   space)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(State, books, sites, holdings, free_slots, lanes, failures, peaks, progress,
                                   teardown, serial, complete)

std::vector<std::uint8_t> save(const State& state) { return nlohmann::json::to_cbor(state); }

State load(std::span<const std::uint8_t> saved) {
  try {
    return nlohmann::json::from_cbor(saved.begin(), saved.end()).get<State>();
  } catch (const nlohmann::json::exception& error) {
    throw Error("a saved ledger is damaged: {}", error.what());
  }
}

}  // namespace tallymem::ledger
