#include "ledger/holdings.h"

#include <algorithm>
#include <utility>

namespace tallymem::ledger {

using trace::Layer;

Holdings::Holdings(State& state, Books& books, Reconciler& reconciler, Objects& objects, Host& host)
    : state_(state), books_(books), reconciler_(reconciler), objects_(objects), host_(host) {
  for (HoldingId id = 0; id < state_.holdings.size(); ++id) {
    if (state_.holdings[id].keyed) add_key(id);
  }
}

void Holdings::add_key(HoldingId id) {
  Holding& holding = state_.holdings[id];
  holding.keyed = true;
  keys_.insert(holding.layer, holding.key, id);
  if (holding.layer == Layer::mapping) mappings_[holding.key] = id;
}

void Holdings::drop_key(Holding& holding) {
  if (!holding.keyed) return;
  holding.keyed = false;
  keys_.erase(holding.layer, holding.key);
  if (holding.layer == Layer::mapping) mappings_.erase(holding.key);
}

HoldingId Holdings::store(const Holding& holding) {
  if (state_.free_slots.empty()) {
    if (std::vector<Holding>& all = state_.holdings; all.size() == all.capacity()) {
      const std::vector<Holding> before = std::exchange(all, table_in_huge_pages<Holding>(2 * all.size()));
      all.assign(before.begin(), before.end());
    }
    state_.holdings.push_back(holding);
    return static_cast<HoldingId>(state_.holdings.size() - 1);
  }
  const HoldingId id = state_.free_slots.back();
  state_.free_slots.pop_back();
  state_.holdings[id] = holding;
  return id;
}

/// Makes the event's parent, if it has one, count the new child.
HoldingId Holdings::adopt(const trace::Acquire& event) {
  const bool is_link = row_of(event.kind).role == Role::link;
  const HoldingId id = event.parent == 0 ? no_id : keys_.find(is_link ? Layer::handle : Layer::object, event.parent);
  if (id == no_id || state_.holdings[id].parent != no_id) return no_id;
  Holding& parent = state_.holdings[id];
  if (!is_link && row_of(kind_of(parent)).role != Role::pool) return no_id;
  if (parent.descriptors == UINT16_MAX) return no_id;
  event.kind == Kind::descriptor ? ++parent.descriptors : ++parent.children;
  if (event.kind == Kind::hold) Queues(state_).hold(parent);
  if (parent.is_held) {
    Queues(state_).view(parent, static_cast<Bytes>(event.bytes));
    Queues(state_).follow(parent);
  }
  // An imported handle's size shows only when it is mapped.
  if (kind_of(parent) == Kind::imported && parent.bytes < static_cast<Bytes>(event.bytes)) {
    books_.charge(parent.site, static_cast<Bytes>(event.bytes) - parent.bytes);
    parent.bytes = static_cast<Bytes>(event.bytes);
    books_.watch_peak(state_.sites[parent.site].book);
  }
  return id;
}

void Holdings::book_bytes(const Holding& holding, int sign, const Cause& cause) {
  const Amount amount = holding.sum == no_id ? Amount{holding.bytes, 1} : state_.sums[holding.sum].amount;
  books_.charge(holding.site, sign * amount.bytes, sign * amount.count);
  if (holding.parent != no_id) {
    books_.charge(state_.holdings[holding.parent].site, -sign * amount.bytes);
  } else {
    reconciler_.offset(state_.sites[holding.site].book, sign * amount.bytes, cause.lane, cause.before_reading);
  }
}

void Holdings::acquire(const trace::Acquire& event, Lane& lane) {
  if (event.space == trace::Space::host) return acquire_on_host(event, lane);
  if (event.layer == Layer::pages) return;
  if (state_.teardown) [[unlikely]] {
    end_sweeps(*state_.teardown);
    cancel_teardown();
  }
  if (event.layer == Layer::pooled) return acquire_block(event, lane);
  if (const HoldingId id = keys_.find(event.layer, event.key); id != no_id) {
    Holding& earlier = state_.holdings[id];
    // Two threads may each find that they made the primary context, and a process may import the same memory twice.
    if (event.kind == Kind::context) return;
    if (event.kind == Kind::imported && kind_of(earlier) == Kind::imported && event.layer == Layer::address) {
      ++earlier.handles;
      return;
    }
    drop_key(earlier);
    drop_handles(id, {lane});
  }

  const KindRow& row = row_of(event.kind);
  const BookId book = books_.book(event.space, event.device, row.standing);
  const bool is_overhead = row.role == Role::overhead;
  // Contexts are counted on one site, and each has its bytes on a site of its own.
  const bool is_in_context = is_overhead && event.kind != Kind::context;
  const SiteId site =
      books_.site(book, event.kind, event.stack, event.call, is_in_context ? event.context : trace::ContextId{});
  const HoldingId id = store({.key = event.key,
                              .bytes = row.role == Role::link ? 0 : static_cast<Bytes>(event.bytes),
                              .site = site,
                              .parent = adopt(event),
                              .thread = lane.thread,
                              .variable = event.variable,
                              .handles = 1,
                              .context = event.context,
                              .layer = event.layer});
  add_key(id);
  book_bytes(state_.holdings[id], 1, {lane});
  if (event.kind == Kind::hold) return;
  if (state_.books[book].open_calls != 0 && event.kind == Kind::pool_block) state_.books[book].drew_on_pool = true;
  if (state_.pools.is_in_use) add_segment(id);
  books_.keep_if_fullest(book);
  books_.note_made(site, lane.thread, event.variable);
  state_.sites[site].newest = id;
  state_.sites[site].released_newest = false;
  if (lane.object != trace::ObjectKey{} && event.kind != Kind::context && row.role != Role::pool) [[unlikely]] {
    objects_.adopt(state_.holdings[id], lane);
  }
  if (!state_.watches.empty() || state_.past.is_kept) [[unlikely]] {
    histories_.begin(id, event);
  }
  if (!is_overhead && !state_.books[book].swept.empty()) [[unlikely]] {
    state_.books[book].swept.clear();
    state_.books[book].swept_at.reset();
  }
  // Within a call, the reading at its end does this.
  if (state_.books[book].open_calls == 0 || !state_.books[book].figure) books_.watch_peak(book);
}

void Holdings::release(const trace::Release& event, Lane& lane) {
  const Cause cause{lane, (event.head.flags & trace::flag::measured) != 0, &event};
  if (event.layer == Layer::context) return end_context(static_cast<trace::ContextId>(event.key), cause);
  if (event.layer == Layer::pages) return release_pages(event.key, event.extent, lane);
  if (event.layer == Layer::mapping) {
    for (auto next = mappings_.lower_bound(event.key);
         next != mappings_.end() && next->first - event.key < event.extent;) {
      drop_handles((next++)->second, cause);
    }
    return;
  }
  const HoldingId id = keys_.find(event.layer, event.key);
  if (id == no_id || state_.holdings[id].handles == 0) return;
  note_recovered(state_.holdings[id]);
  if (state_.sites[state_.holdings[id].site].book == state_.host.book) return drop_from_host(id);
  // What ended was a helper's context, since the program still works in another.
  if (state_.teardown && state_.holdings[id].context != trace::ContextId{}) [[unlikely]] {
    cancel_teardown();
  }
  if (event.layer == Layer::pooled) {
    state_.sites[state_.holdings[id].site].released_in_backward += static_cast<int>(event.in_backward != 0);
    if (state_.sites[state_.holdings[id].site].is_lent) objects_.take_back(state_.holdings[id]);
    return drop_block(id);
  }
  if (cause.before_reading) lane.released = state_.holdings[id].site;
  Holding& holding = state_.holdings[id];
  if (--holding.handles == 0 && holding.is_held) {
    Site& site = state_.sites[holding.site];
    (site.newest == id ? site.released_newest : site.released_older) = true;
  }
  if (holding.handles == 0 && (holding.children != 0 || holding.descriptors != 0)) [[unlikely]] {
    state_.sites[holding.site].vain_release = cause.deed();
    state_.sites[holding.site].launches_at_vain_release = state_.progress.launches;
  }
  settle(id, cause);
}

void Holdings::reference(const trace::Reference& event) {
  Holding* holding = find(event.layer, event.key);
  if (holding == nullptr) return;
  ++holding->handles;
  if (holding->is_held) Queues(state_).follow(*holding);
}

void Holdings::link(const trace::Link& event) {
  Holding* holding = find(event.layer, event.key);
  if (holding == nullptr) return;
  if (event.relation == trace::Relation::exported || event.relation == trace::Relation::imported) {
    return histories_.share(static_cast<HoldingId>(holding - state_.holdings.data()), event);
  }
  // The address may since have been freed by another thread, and have gone to another variable.
  if (holding->variable != event.other) return;
  Site& site = state_.sites[holding->site];
  if (!std::exchange(holding->is_overwritten, true)) site.overwriter = Deed{event.head.time, event.stack, event.call};
  holding->is_lost |= event.relation == trace::Relation::lost;
}

void Holdings::inherit(trace::DeviceId device, Bytes rise) {
  constexpr Bytes page = 2 << 20;
  if (rise <= 0) return;
  std::vector<std::pair<Bytes, HoldingId>> imports;
  for (const Share& share : state_.shares) {
    if (!share.is_import || share.holding == no_id) continue;
    const Holding& holding = state_.holdings[share.holding];
    const Book& book = state_.books[state_.sites[holding.site].book];
    if (book.standing == Standing::borrowed && book.device == device && holding.bytes != 0)
      imports.emplace_back((holding.bytes + page - 1) / page * page, share.holding);
  }
  std::ranges::sort(imports, std::greater{});
  std::vector<std::pair<Bytes, HoldingId>> taken;
  for (const auto& import : imports) {
    if (import.first <= rise) rise -= taken.emplace_back(import).first;
  }
  if (rise != 0) return;
  const BookId book = books_.book(trace::Space::device, device, Standing::counted);
  for (const auto& [bytes, id] : taken) {
    Holding& holding = state_.holdings[id];
    const Site site = state_.sites[holding.site];
    books_.charge(holding.site, -holding.bytes, -1);
    holding.site = books_.site(book, Kind::imported, site.stack, site.call);
    books_.charge(holding.site, holding.bytes, 1);
    books_.charge(books_.rounding(book), bytes - holding.bytes);
  }
}

void Holdings::excuse(trace::Layer layer, std::uint64_t key) {
  if (Holding* holding = find(layer, key)) holding->is_excused = true;
}

Holding* Holdings::find_pool(std::uint64_t key) {
  Holding* pool = find(Layer::object, key);
  return pool != nullptr && row_of(kind_of(*pool)).role == Role::pool ? pool : nullptr;
}

void Holdings::pass_over(const trace::Measure& event, Lane& lane) {
  if (const Holding* pool = find_pool(event.subject))
    Reserves(state_).passed_over(state_.sites[pool->site], event, lane);
}

void Holdings::resize_pool(const trace::Measure& event, Lane& lane) {
  if (event.bytes < 0 || find_pool(event.subject) == nullptr) return;
  Holding& pool = *find_pool(event.subject);
  const Bytes growth = event.bytes - pool.bytes;
  if (growth == 0) return;
  pool.bytes = event.bytes;
  const BookId book = state_.sites[pool.site].book;
  books_.charge(pool.site, growth);
  if (growth > 0) Reserves(state_).grew(state_.sites[pool.site], lane);
  reconciler_.offset(book, growth, lane, false);
  if (growth < 0 && state_.books[book].open_calls != 0) state_.books[book].pools_shrank -= growth;
  if (!state_.books[book].figure) books_.watch_peak(book);
}

void Holdings::drop_handles(HoldingId id, const Cause& cause) {
  state_.holdings[id].handles = 0;
  settle(id, cause);
}

/// Lets a holding go if nothing keeps it any more.
void Holdings::settle(HoldingId id, const Cause& cause) {
  Holding& holding = state_.holdings[id];
  if (state_.sites[holding.site].book == state_.host.book) return drop_from_host(id);
  if (holding.layer == Layer::pooled) return drop_block(id);
  if (holding.is_held || holding.is_waiting || holding.is_viewed) [[unlikely]] {
    Queues(state_).follow(holding);
  }
  if (holding.handles != 0 || holding.children != 0) return;
  if (state_.pools.is_in_use) drop_segment(id);
  drop_key(holding);
  book_bytes(holding, -1, cause);
  if (holding.descriptors != 0) {
    // It is still on the device, and no longer in the process's figure.
    const Site site = state_.sites[holding.site];
    const Book& was = state_.books[site.book];
    const BookId book =
        books_.book(was.space, was.device, was.standing == Standing::borrowed ? was.standing : Standing::uncounted);
    holding.site = books_.site(book, Kind::descriptor, site.stack, site.call);
    book_bytes(holding, 1, cause);
    state_.sites[holding.site].owner_site = site.owner_site;
    if (site.kind != Kind::descriptor) {
      state_.sites[holding.site].vain_release = site.vain_release;
      books_.note_made(holding.site, holding.thread, holding.variable);
    }
    return books_.keep_if_highest(book);
  }
  if (holding.has_history || state_.past.is_kept) [[unlikely]] {
    histories_.end(id, cause.deed(), cause.release != nullptr && cause.release->layer == Layer::context);
  }
  if (holding.owner != no_id) objects_.disown(holding);
  const HoldingId parent = holding.parent;
  if (parent != no_id)
    kind_of(holding) == Kind::descriptor ? --state_.holdings[parent].descriptors : --state_.holdings[parent].children;
  if (parent != no_id && kind_of(holding) == Kind::hold) [[unlikely]] {
    // The runtime has destroyed it, whatever releases were seen.
    state_.holdings[parent].is_held = false;
    state_.holdings[parent].handles = 0;
  }
  holding = {};
  state_.free_slots.push_back(id);
  if (parent != no_id) settle(parent, cause);
}

void Holdings::begin_teardown(BookId id) {
  if (!state_.teardown) state_.teardown = state_.progress.time;
  if (state_.books[id].moments[static_cast<std::size_t>(Moment::teardown)].serial == 0)
    books_.keep(id, Moment::teardown);
}

void Holdings::cancel_teardown() {
  state_.teardown.reset();
  for (Book& book : state_.books) {
    if (book.space != trace::Space::host) book.moments[static_cast<std::size_t>(Moment::teardown)] = {};
  }
}

/// Only an acquisition brings the count of launches up to date.
void Holdings::end_sweeps(trace::Nanoseconds teardown) {
  for (Book& book : state_.books) {
    if (!book.swept.empty() && !book.swept_at) {
      book.swept_at = state_.progress;
      book.swept_at->time = teardown;
    }
  }
}

void Holdings::sweep(HoldingId id, const Cause& cause) {
  const Holding& holding = state_.holdings[id];
  const BookId book = state_.sites[holding.site].book;
  begin_teardown(book);
  if (kind_of(holding) != Kind::context) {
    state_.books[book].swept.push_back(holding);
    objects_.sweep(state_.books[book].swept.back());
  }
  drop_handles(id, cause);
}

void Holdings::end_context(trace::ContextId context, const Cause& cause) {
  if (context == trace::ContextId{}) return;
  // Blocks first, since a segment takes its own along.
  for (auto next = state_.pools.blocks.begin(); next != state_.pools.blocks.end();) {
    if (const HoldingId id = (next++)->second; state_.holdings[id].context == context) sweep(id, cause);
  }
  for (HoldingId id = 0; id < state_.holdings.size(); ++id) {
    if (state_.holdings[id].site != no_id && state_.holdings[id].context == context) sweep(id, cause);
  }
  for (BookId book = 0; book < state_.books.size(); ++book) {
    for (const SiteId site : books_.overheads(book)) {
      const Bytes bytes = books_.bytes(site);
      if (state_.sites[site].context != context || bytes == 0) continue;
      begin_teardown(book);
      books_.charge(site, -bytes);
      reconciler_.offset(book, -bytes, cause.lane, cause.before_reading);
    }
  }
}

}  // namespace tallymem::ledger
