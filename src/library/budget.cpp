#include "library/budget.h"

#include <algorithm>
#include <utility>

#include "library/failure.h"

namespace tallymem::library {
namespace {

/// What was allocated in a capture has no memory until the graph runs, and its address may be another's once that goes.
bool is_only_in_a_graph(CUdeviceptr address) {
  CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return driver().cuPointerGetAttributes(1, &asked, &answer, address) == CUDA_SUCCESS && type == 0;
}

}  // namespace

void Budget::allocate(Holding& holding, CUstream stream, LateScope& scope) {
  const std::lock_guard lock(mutex_);
  if (holding.bytes > limit_ - held_ || current_ == nullptr || is_default_stream(stream)) {
    scope.enter();
    require_room(holding.bytes);
    if (current_ == nullptr) current_ = &pools_.emplace_back(device_, limit_);
  }
  // One call, since a profiler tells allocations apart by their stacks, and would split a caller's pile between two.
  while (!take_from_pool(holding, stream)) {
    if (!scope.enter()) refuse(holding.bytes);
  }
}

void Budget::admit(Holding& holding) {
  const std::lock_guard lock(mutex_);
  for (const Holding* each = ring_.next; holding.address != 0 && each != &ring_; each = each->next) {
    if (each->address == holding.address) require(false, "that memory is already owned by ", describe(*each));
  }
  require_room(holding.bytes);
  if (!driver_figure_allows(holding.bytes, limit_)) refuse(0);
  count(holding);
}

void Budget::free(Holding& holding, CUstream stream) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    if (driver().cuMemFreeAsync(holding.address, stream) != CUDA_SUCCESS && !is_only_in_a_graph(holding.address))
      return strand(holding, stream);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a destructor can do no more
  }
  release(holding);
}

Budget::Stranded::Stranded(const Holding& old) : holding(old.role, old.bytes, old.name(), old.line) {
  holding.address = old.address;
  holding.pool = old.pool;
  holding.ends_with = old.ends_with;
}

void Budget::strand(Holding& holding, CUstream stream) {
  std::list<Stranded> kept;
  kept.emplace_back(holding);
  kept.back().graphs.add(stream);
  uncount(holding);
  count(kept.back().holding);
  stranded_.splice(stranded_.end(), kept);
}

void Budget::dismiss(Holding& holding) noexcept {
  const std::lock_guard lock(mutex_);
  if (holding.next != &holding) release(holding);
}

void Budget::withdraw(Holding& holding) noexcept {
  const std::lock_guard lock(mutex_);
  if (holding.next != &holding) uncount(holding);
}

void Budget::forget_ended() noexcept {
  const std::lock_guard lock(mutex_);
  for (Holding* next = ring_.next; next != &ring_;) {
    Holding& each = *std::exchange(next, next->next);
    if (each.ends_with != nullptr && !each.ends_with->is_alive()) uncount(each);
  }
  stranded_.remove_if([](const Stranded& each) { return each.holding.next == &each.holding; });
}

void Budget::set_limit(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (held_ > bytes) throw Shortage(Size{held_}, " is in use");
  if (!driver_figure_allows(0, bytes)) throw Shortage("live buffers are scattered over ", Size{reserved()});
  limit_ = bytes;
  // One with blocks goes on if it can, since the rest of their steps would be lost.
  if (current_ != nullptr && current_->cap != bytes && (current_->cap < bytes || current_->used() == 0)) {
    current_ = nullptr;
    trim_pools();
  }
}

std::uint64_t Budget::releases() const {
  const std::lock_guard lock(mutex_);
  return releases_;
}

void Budget::trim() noexcept {
  const std::lock_guard lock(mutex_);
  trim_pools();
}

bool Budget::has_unsettled() const {
  const std::lock_guard lock(mutex_);
  return reserved() >= held_ - outside_pools_ + Pool::step ||
         std::ranges::any_of(stranded_, [](const Stranded& each) { return !each.graphs.any(); });
}

void Budget::settle() {
  std::unique_lock lock(mutex_);
  const std::uint64_t wait = ++waits_begun_;
  for (Stranded& each : stranded_) {
    if (!each.graphs.any()) each.free_after = std::min(each.free_after, wait);
  }
  lock.unlock();
  TALLYMEM_CALL(cuCtxSynchronize);
  lock.lock();
  stranded_.remove_if([&](Stranded& each) {
    if (each.free_after > wait) return false;
    driver().cuMemFree(each.holding.address);
    release(each.holding);
    return true;
  });
  trim_pools();
}

tallymem_usage Budget::usage() const {
  const std::lock_guard lock(mutex_);
  tallymem_usage figures{.budget = limit_, .held = held_, .pool_bytes = reserved()};
  for (const Holding* each = ring_.next; each != &ring_; each = each->next) {
    if (each->role != Holding::Role::cached) continue;
    figures.cached_bytes += each->bytes;
    ++figures.cached_objects;
  }
  return figures;
}

std::string Budget::describe_holders() const {
  const std::lock_guard lock(mutex_);
  return describe_ring(ring_);
}

bool Budget::take_from_pool(Holding& holding, CUstream stream) {
  if (holding.role == Holding::Role::work_area) current_->keep_spare();
  // To ask the pools would slow each buffer, so that waits until they may have used up the room that they last had.
  known_room_ -= std::min(known_room_, holding.bytes + Pool::step);
  const CUdeviceptr address = current_->allocate(holding.bytes, stream);
  if (address == 0) return false;
  const bool cap_is_enough = outside_pools_ == 0 && pools_.size() == 1 && current_->cap == limit_;
  if (known_room_ == 0 && !cap_is_enough && !driver_figure_allows(0, limit_)) {
    driver().cuMemFreeAsync(address, stream);
    current_->forget(holding.bytes);
    return false;
  }
  holding.address = address;
  holding.pool = current_;
  count(holding);
  return true;
}

void Budget::require_room(std::size_t bytes) const {
  if (bytes <= limit_ - held_) return;
  if (limit_ == TALLYMEM_UNLIMITED) refuse(bytes);
  const std::size_t left = limit_ - held_;
  Shortage shortage("the budget of ", Size{limit_}, " has ", Size{left}, " left, which is ", Size{bytes - left},
                    " too little");
  shortage.is_hopeless = bytes > limit_;
  throw std::move(shortage);
}

/// The pools also have free memory, and blocks behind queued work, which other processes cannot have either.
bool Budget::driver_figure_allows(std::size_t more, std::size_t limit) {
  if (limit == TALLYMEM_UNLIMITED) return true;
  const auto fits = [&] {
    const std::size_t figure = reserved() + outside_pools_ + more;
    known_room_ = limit - std::min(limit, figure);
    return figure <= limit || figure - limit < Pool::step;
  };
  if (fits()) return true;
  trim_pools();
  return fits();
}

void Budget::refuse(std::size_t bytes) const {
  const std::size_t available = free_bytes();
  if (limit_ == TALLYMEM_UNLIMITED || (bytes != 0 && available < bytes + Pool::step))
    throw Shortage("the device has only ", Size{available}, " free");
  throw Shortage("the pool has ", Size{reserved()}, " of the budget of ", Size{limit_},
                 ", and its free part is scattered between live buffers");
}

std::size_t Budget::reserved() const {
  std::size_t bytes = 0;
  for (const Pool& pool : pools_) bytes += pool.reserved();
  return bytes;
}

void Budget::trim_pools() noexcept {
  for (Pool& pool : pools_) pool.trim();
  pools_.remove_if([this](const Pool& pool) { return &pool != current_ && pool.used() == 0 && pool.reserved() == 0; });
}

void Budget::count(Holding& holding) {
  holding.previous = ring_.previous;
  holding.next = &ring_;
  ring_.previous = ring_.previous->next = &holding;
  held_ += holding.bytes;
  if (holding.pool == nullptr) outside_pools_ += holding.bytes;
}

void Budget::uncount(Holding& holding) {
  holding.previous->next = holding.next;
  holding.next->previous = holding.previous;
  holding.previous = holding.next = &holding;
  held_ -= holding.bytes;
  if (holding.pool == nullptr) outside_pools_ -= holding.bytes;
}

/// Its memory has been freed.
void Budget::release(Holding& holding) {
  uncount(holding);
  if (holding.pool != nullptr) holding.pool->forget(holding.bytes);
  ++releases_;
}

}  // namespace tallymem::library
