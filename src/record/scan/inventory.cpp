#include "record/scan/inventory.h"

#include <mutex>
#include <ranges>

#include "record/scan/backend.h"

namespace tallymem::record::scan {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

Mutex mappings_mutex;
constinit Ranges mapped, hidden_from_forks;

/// Held for a few steps in a tree, on each allocation. So it is let go by a plain store, and a waiter dozes.
class BriefLock {
 public:
  void lock() {
    constexpr timespec moment{.tv_nsec = 1000};
    for (int turn = 0; is_held_.exchange(true, std::memory_order_acquire); ++turn)
      turn < 64 ? __builtin_ia32_pause() : void(sys(SYS_nanosleep, &moment, 0));
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_;
};

constinit BriefLock devices_mutex;
constinit Ranges on_devices, registered;
std::atomic<std::uint64_t> registered_sum;
std::atomic<std::int64_t> unsent;
constinit std::atomic<std::uint64_t> lowest{~std::uint64_t{0}}, highest{};

freed_tables::Sample samples[16];
std::atomic<std::size_t> samples_taken;

std::int64_t level_of(const Range& range) { return range.is_judged ? static_cast<std::int64_t>(range.bytes) : 0; }

bool is_unsent(const Range& range) {
  return !range.was_copied && !range.was_argument && range.unread_uses == devices::unread_uses.load(relaxed);
}

void drop_from_devices(const Range& range) {
  if (is_unsent(range)) unsent.store(unsent.load(relaxed) - 1, relaxed);
  on_released(level_of(range));
  on_devices.erase(range.start);
}

template <class Change>
void change_allocation(std::uint64_t address, Change change) {
  const std::lock_guard lock(devices_mutex);
  Range* range = on_devices.overlapping(address);
  if (range == nullptr) return;
  const int before = static_cast<int>(is_unsent(*range));
  change(*range);
  unsent.store(unsent.load(relaxed) + static_cast<int>(is_unsent(*range)) - before, relaxed);
}

Range cut_mappings(std::uint64_t start, std::uint64_t bytes) {
  hidden_from_forks.cut(start, bytes, [](const Range& /*part*/) {});
  Range last{};
  // What lies beyond a hole is still known by the address at which the whole begins.
  if (const Range* whole = mapped.overlapping(start);
      whole != nullptr && whole->is_judged && whole->start < start && whole->end() > start + bytes)
    bytes = whole->end() - start;
  mapped.cut(start, bytes, [&](const Range& part) { on_released(level_of(last = part)); });
  return last;
}

}  // namespace

void mappings::add(const Range& range) {
  const LockWithoutSignals lock(mappings_mutex);
  cut_mappings(range.start, range.bytes);
  if (range.is_judged || range.is_drivers) static_cast<void>(mapped.add(range));
}

Range mappings::remove(std::uint64_t start, std::uint64_t bytes) {
  const LockWithoutSignals lock(mappings_mutex);
  return cut_mappings(start, bytes);
}

void mappings::set_hidden(std::uint64_t start, std::uint64_t bytes, bool is_hidden) {
  const LockWithoutSignals lock(mappings_mutex);
  hidden_from_forks.cut(start, bytes, [](const Range& /*part*/) {});
  if (is_hidden) static_cast<void>(hidden_from_forks.add({start, bytes}));
}

const Ranges& mappings::all() { return mapped; }
const Ranges& mappings::hidden() { return hidden_from_forks; }

void devices::add(Range range) {
  const std::lock_guard lock(devices_mutex);
  // Those went with their context.
  while (const Range* stale = on_devices.overlapping(range.start, range.bytes)) drop_from_devices(*stale);
  range.unread_uses = unread_uses.load(relaxed);
  if (range.bytes == 0 || !on_devices.add(range)) return;
  unsent.store(unsent.load(relaxed) + 1, relaxed);
  lowest.store(std::min(lowest.load(relaxed), range.start), relaxed);
  highest.store(std::max(highest.load(relaxed), range.end()), relaxed);
}

void devices::remove(std::uint64_t start) {
  const std::lock_guard lock(devices_mutex);
  if (const Range* range = on_devices.overlapping(start); range != nullptr && range->start == start)
    drop_from_devices(*range);
}

bool devices::have_been_used() { return highest != 0; }

bool devices::has_unsent() { return unsent.load(relaxed) > 0; }

Span devices::bounds() {
  const std::uint64_t end = highest.load(relaxed);
  return {std::min(lowest.load(relaxed), end), end};
}

bool devices::is_managed(std::uint64_t address) {
  bool is_managed = false;
  if (bounds().has(address)) change_allocation(address, [&](const Range& range) { is_managed = range.is_managed; });
  return is_managed;
}

void devices::note_sent(std::uint64_t word, Route route) {
  change_allocation(word,
                    [route](Range& range) { (route == Route::copy ? range.was_copied : range.was_argument) = true; });
}

void devices::note_unread_use() {
  const std::lock_guard lock(devices_mutex);
  ++unread_uses;
  unsent = 0;
}

void devices::note_overwritten(std::uint64_t start) {
  change_allocation(start, [](Range& range) { range.is_overwritten = true; });
}

void devices::note_kept_on_host(std::uint64_t start) {
  change_allocation(start, [](Range& range) { range.was_argument = false; });
}

void devices::note_registered(std::uint64_t start, std::uint64_t bytes) {
  const std::lock_guard lock(devices_mutex);
  registered.cut(start, bytes, [](const Range& part) { registered_sum -= part.bytes; });
  if (registered.add({start, bytes})) registered_sum += bytes;
}

void devices::note_unregistered(std::uint64_t start) {
  const std::lock_guard lock(devices_mutex);
  const Range* range = registered.overlapping(start);
  if (range == nullptr) return;
  registered_sum -= range->bytes;
  registered.erase(range->start);
}

std::uint64_t devices::registered_bytes() { return registered_sum; }

const Ranges& devices::all() { return on_devices; }

void freed_tables::add(std::uintptr_t block, std::size_t bytes) {
  constexpr std::size_t first_words = 16;
  constexpr std::uint64_t lowest_address = 1 << 20;
  const auto* words = reinterpret_cast<const std::uint64_t*>(block);
  const auto may_be_pointer = [](std::uint64_t word) {
    return word >= lowest_address && word < trace::address_space_bytes && word % 8 == 0;
  };
  // A table begins with its entries. The other pages of a buffer may be untouched, and to read them would take time.
  // And a block may have a guard page, as a fiber's stack does.
  std::uintptr_t checked = 0;
  const auto word = [&](std::size_t index) {
    const std::uintptr_t page = (block + 8 * index) & ~(trace::page_bytes - 1);
    if (page != checked && !is_page_readable(page)) return std::uint64_t{0};
    checked = page;
    return words[index];
  };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, first_words), may_be_pointer, word)) return;
  Sample& sample = samples[samples_taken++ % std::size(samples)];
  // A vector is at least half full. An odd stride comes to each field of its elements.
  const std::size_t stride = bytes / 16 / std::size(sample.words) | 1;
  for (std::size_t index = 0; index < std::size(sample.words); ++index) sample.words[index] = word(index * stride);
  sample.word_count = bytes / 8;
  sample.allocated = allocated_on_host.load(relaxed);
}

std::span<const freed_tables::Sample> freed_tables::latest() {
  return std::span(samples).first(std::min(samples_taken.load(), std::size(samples)));
}

void forget_parent_inventory() {
  mappings_mutex.reset();
  devices_mutex.unlock();
  for (Ranges* ranges : {&mapped, &hidden_from_forks, &on_devices, &registered}) ranges->clear();
  registered_sum = highest = 0;
  unsent = 0;
  samples_taken = 0;
}

}  // namespace tallymem::record::scan
