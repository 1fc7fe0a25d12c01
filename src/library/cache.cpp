#include "library/cache.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace tallymem::library {
namespace {

std::atomic<bool> exiting;

}  // namespace

void watch_for_exit() {
  std::atexit([] { exiting = true; });
}

bool is_exiting() noexcept { return exiting; }

Cached::Cached(Budget& budget, const CacheKey& its_key, std::size_t bytes, std::string_view name,
               std::size_t pinned_bytes)
    : key(its_key), holding(Holding::Role::cached, bytes, name), budget_(budget), weight_(bytes + pinned_bytes) {
  holding.ends_with = key.context;
  budget.admit(holding);
}

std::size_t Cache::Hash::operator()(const CacheKey& key) const noexcept {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.values.data()), sizeof key.values});
}

Cache::Lease Cache::find(const CacheKey& key, Sharing sharing) {
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = index_.equal_range(key); each != end; ++each) {
    if (sharing == Sharing::shared || each->second->users_ == 0) return lend(*each->second);
  }
  return {nullptr, {this}};
}

Cache::Lease Cache::insert(std::unique_ptr<Cached> object) {
  Objects added;
  Cached& made = *added.emplace_back(std::move(object));
  made.place_ = added.begin();
  made.is_made_ = true;
  made.users_ = 1;
  const std::lock_guard lock(mutex_);
  index_.emplace(made.key, &made);
  lent_.splice(lent_.end(), added);
  return {&made, {this}};
}

Cache::Lease Cache::lend(Cached& object) {
  if (object.users_++ == 0) {
    lent_.splice(lent_.end(), idle_, object.place_);
    idle_bytes_ -= object.weight_;
  }
  return {&object, {this}};
}

void Cache::release(Cached& object) noexcept {
  const bool is_stale = !object.key.context->is_alive();
  {
    const std::lock_guard lock(mutex_);
    if (--object.users_ != 0) return;
    idle_.splice(idle_.end(), lent_, object.place_);
    idle_bytes_ += object.weight_;
    if (!is_stale && !is_over_bounds()) return;
  }
  shed(false);
}

bool Cache::drop_oldest(bool may_wait) noexcept { return drop(Which::any, may_wait); }

void Cache::shed(bool may_wait) noexcept {
  while (drop(Which::surplus, may_wait)) {
  }
}

void Cache::set_bounds(std::size_t bytes, std::size_t objects) {
  const std::lock_guard lock(mutex_);
  most_bytes_ = bytes;
  most_objects_ = objects;
}

bool Cache::drop(Which which, bool may_wait) noexcept {
  if (is_exiting()) return false;
  std::unique_lock dropping(dropping_, std::defer_lock);
  // The thread that has it may be waiting for the device.
  if (which == Which::surplus && !may_wait) {
    if (!dropping.try_lock()) return false;
  } else {
    dropping.lock();
  }
  std::unique_ptr<Cached> dropped;
  {
    const std::lock_guard lock(mutex_);
    Cached* const chosen = choose(which, may_wait);
    if (chosen == nullptr) return false;
    auto entry = index_.equal_range(chosen->key).first;
    while (entry->second != chosen) ++entry;
    index_.erase(entry);
    idle_bytes_ -= chosen->weight_;
    dropped = std::move(*chosen->place_);
    idle_.erase(chosen->place_);
  }
  if (const Context& context = *dropped->key.context; context.is_alive()) {
    const Scope scope(context);
    dropped->work.wait();
    dropped.reset();
  }
  return true;
}

Cached* Cache::choose(Which which, bool may_wait) noexcept {
  const auto stale = std::ranges::find_if(idle_, [](const auto& each) { return !each->key.context->is_alive(); });
  if (stale != idle_.end()) return stale->get();
  std::size_t objects = 0;
  std::size_t bytes = 0;
  bool has_giant = false;
  for (const std::unique_ptr<Cached>& each : idle_) {
    if (each->graphs.any()) continue;
    ++objects;
    bytes += each->weight_;
    has_giant |= each->weight_ > most_bytes_;
  }
  if (objects == 0 || (which == Which::surplus && objects <= most_objects_ && bytes <= most_bytes_)) return nullptr;
  // One that is above the bound by itself must go anyway, and should not take the others with it.
  const bool only_giants = which == Which::surplus && has_giant;
  const Scope scope(*idle_.front()->key.context);
  Cached* oldest_busy = nullptr;
  for (const std::unique_ptr<Cached>& each : idle_) {
    if (each->graphs.any() || (only_giants && each->weight_ <= most_bytes_)) continue;
    if (each->work.is_done()) return each.get();
    if (oldest_busy == nullptr) oldest_busy = each.get();
  }
  return may_wait ? oldest_busy : nullptr;
}

}  // namespace tallymem::library
