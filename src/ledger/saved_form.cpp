#include "ledger/saved_form.h"

#include "trace/error.h"
#include "trace/json_file.h"

namespace tallymem::trace {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostSettings, sample_bytes, large_bytes, mode, heap, is_forked)
}  // namespace tallymem::trace

namespace tallymem::ledger {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, time, launches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Climb::Point, when, height)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Climb, points, stride, top, rises, steps, made, made_at_top)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plateau, level, began, since, area, low, lows, sustained)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Amount, bytes, count, variance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Deed, time, stack, call)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Makers, threads, variable, lowest_variable, highest_variable, variables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, book, kind, stack, call, context, now, copied_at, then, then_serial, climb,
                                   swell, rounds, last_made, emptied, reserve, queue, newest, released_newest,
                                   released_older, pauses, paused, makers, owner_site, noun, details, details_vary,
                                   last_use, thread_stack, destroyed, overwriter, vain_release,
                                   launches_at_vain_release, after_waits, released_in_backward, has_parameters, is_lent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Backlog, bytes, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reserve, site, settled, backlog, growths_past_backlog)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, name, begun)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot, serial, time, figure, total, asked, settled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claim, site, released, on_device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Holding, key, bytes, site, parent, owner, thread, variable, handles, children,
                                   descriptors, context, layer, keyed, has_history, is_overwritten, is_lost, was_orphan,
                                   is_excused, is_held, is_waiting, is_viewed, last_look)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Book, space, device, standing, total, asked, in_blocks, most_in_blocks, figure,
                                   read_at, observed, unexplained_at_observed, moments, last_kept, held, open_calls,
                                   claims, leaving, pools_shrank, drew_on_pool, unexplained_before, sharers, swept,
                                   swept_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pause, from, to, last_use, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Object, key, site, details, device, variable, thread, handles, owned, is_void,
                                   is_ending, made, pause, longest, at_failure, work_area_site, work_area,
                                   work_area_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Neighbour, pid, name, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Room, device_free, addresses_free, address_limit, neighbours)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Holder, site, amount)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lane, thread, open_calls, released, leaving, object, library_call, refused,
                                   unanswered, room, passed_over, moving, last_wait)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, stack, call, error, code, is_request, count, time, key, bytes, device,
                                   space, reason, layer, variable, launches, sequel, library_call, object_site,
                                   object_details, library_code, library_error, room, holders, held, unused, devices,
                                   is_superseded, reached_prompt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fault, deed, library_call, address, signal, is_write, is_fatal, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tenancy, site, key, bytes, layer, began, end, went_with_context, is_shared, token)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watch, address, until, tenancies, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Share, holding, site, token, bytes, is_import, opened, closed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Queue, waiting, most, outlasted, made_before, viewed, most_viewed, view_bytes,
                                   all_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArenaUse, arena, live, padding, resident, free, trimmable)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Residence, time, figure, allocated, rows, arenas, untouched, surely_free)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stretch, start, end, resident, arena, area)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostState, settings, book, arenas, backing, most_allocated, most_resident, released,
                                   first_event, last_event, exit_began, last_site, collections, counted, counted_at,
                                   last, at_peak, at_most_free, shrunk, free_level, job_memory, job_limit, last_room,
                                   resident, allocated_then, kill)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Segment, holding, memory, bytes, used)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PoolState, is_in_use, segments, blocks, addresses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Look, occasion, began, sites)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LookState, serial, current, last, at_failure, after_failure, before_failure,
                                   is_interactive, best, interpreter_end, full_at_end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(State, books, sites, holdings, free_slots, lanes, objects, retired, reserves, queues,
                                   ranges, host, pools, looks, failures, faults, watches, shares, last_site, last_copy,
                                   peaks, progress, teardown, serial, complete)

std::vector<std::uint8_t> save(const State& state) { return nlohmann::json::to_cbor(state); }

State load(std::span<const std::uint8_t> saved) {
  try {
    return nlohmann::json::from_cbor(saved.begin(), saved.end()).get<State>();
  } catch (const nlohmann::json::exception& error) {
    throw Error("a saved ledger is damaged: {}", error.what());
  }
}

}  // namespace tallymem::ledger
