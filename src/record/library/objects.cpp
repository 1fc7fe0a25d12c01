#include "record/library/objects.h"

#include <bit>
#include <mutex>

#include "record/library/backend.h"

namespace tallymem::record::library::objects {

/// Threads that use one object at once may mix these up, at the cost of a use's time or line.
struct Entry {
  trace::ObjectKey key;
  std::uint32_t makings;
  trace::Nanoseconds made;
  std::atomic<std::uint64_t> work_area;
  // The last use that was written.
  std::atomic<trace::Nanoseconds> quiet_until;
  std::atomic<std::uintptr_t> written_from;
  std::atomic<trace::StackId> written_stack;
  // A later one that was not.
  std::atomic<trace::NameId> call;
  std::atomic<trace::Nanoseconds> when;
  std::atomic<std::uint64_t> launches;
  std::atomic<std::uintptr_t> from;
};

namespace {

constexpr auto relaxed = std::memory_order_relaxed;

/// After a use is written, others are held back for this long, or for this part of the object's age.
constexpr trace::Nanoseconds least_quiet = 100'000'000;
constexpr trace::Nanoseconds age_to_quiet = 64;

constexpr std::size_t buckets = 8192;
constexpr std::size_t ways = 16;
constexpr int library_shift = 58;
constexpr int kind_shift = 55;

Mutex mutex;
std::atomic<std::uint64_t> last_key;
constinit std::atomic<Name> names[buckets][ways]{};
Entry entries[ways][buckets]{};  // the first ways are the ones in use, so few pages are touched
std::atomic<std::uint64_t> held_back[buckets / 64];

std::size_t bucket_of(Name name) { return hash_of(name) % buckets; }

std::size_t way_of(std::size_t bucket, Name name) {
  std::size_t way = 0;
  while (way < ways && names[bucket][way].load(std::memory_order_acquire) != name) ++way;
  return way;
}

void write_held_back(Lane& lane, Entry& entry) {
  const trace::Nanoseconds when = entry.when.exchange(0, relaxed);
  if (when == 0) return;
  const std::uintptr_t from = entry.from;
  const trace::StackId stack = from == entry.written_from ? entry.written_stack.load() : stack_of_one(from);
  lane.writer.write(trace::Use{{.time = now()}, entry.key, when, entry.launches, stack, entry.call});
}

template <class Test>
void forget_if(Test test) {
  if (last_key == 0) return;
  for (auto& bucket : names) {
    for (std::atomic<Name>& name : bucket) {
      if (name != Name{} && test(static_cast<std::uint64_t>(name.load()))) name = Name{};
    }
  }
}

}  // namespace

Name name_of(const Hooked& library, std::uint8_t kind, std::uint64_t handle) {
  const auto number = static_cast<std::uint64_t>(&library - hooked + 1);
  return Name{number << library_shift | std::uint64_t{kind} << kind_shift | (handle & ((1UL << kind_shift) - 1))};
}

Entry* find(Name name) {
  const std::size_t bucket = bucket_of(name);
  const std::size_t way = way_of(bucket, name);
  return way == ways ? nullptr : &entries[way][bucket];
}

trace::ObjectKey key_of(const Entry& entry) { return entry.key; }

trace::ObjectKey new_key() { return trace::ObjectKey{++last_key}; }

bool add(Name name, trace::ObjectKey key, bool counted) {
  const std::lock_guard lock(mutex);
  const std::size_t bucket = bucket_of(name);
  std::size_t way = way_of(bucket, name);
  if (way != ways && counted) return ++entries[way][bucket].makings != 0;
  if (way == ways) way = way_of(bucket, Name{});
  if (way == ways) return false;
  new (&entries[way][bucket]) Entry{.key = key, .makings = 1, .made = now()};
  names[bucket][way].store(name, std::memory_order_release);
  return true;
}

bool remove(Lane& lane, Name name) {
  const std::lock_guard lock(mutex);
  const std::size_t bucket = bucket_of(name);
  const std::size_t way = way_of(bucket, name);
  if (way == ways || --entries[way][bucket].makings != 0) return false;
  write_held_back(lane, entries[way][bucket]);
  names[bucket][way] = Name{};
  return true;
}

void use(Lane& lane, Entry& entry, trace::NameId call, const HookFrame* frame) {
  const trace::Nanoseconds time = now();
  if (time < entry.quiet_until.load(relaxed)) {
    entry.call.store(call, relaxed);
    entry.launches.store(launches_so_far(), relaxed);
    entry.from.store(frame->return_address, relaxed);
    entry.when.store(time, relaxed);
    const std::size_t bucket = static_cast<std::size_t>(&entry - entries[0]) % buckets;
    const std::uint64_t bit = std::uint64_t{1} << bucket % 64;
    if ((held_back[bucket / 64].load(relaxed) & bit) == 0) held_back[bucket / 64] |= bit;
    return;
  }
  // A pause is measured from the use before it.
  write_held_back(lane, entry);
  entry.quiet_until = time + std::max(least_quiet, (time - entry.made) / age_to_quiet);
  entry.written_from = frame->return_address;
  entry.written_stack = lane.stacks.read(frame);
  lane.writer.write(trace::Use{{.time = now()}, entry.key, time, launches_so_far(), entry.written_stack, call, 1});
}

bool change_work_area(Entry& entry, std::uint64_t address) { return entry.work_area.exchange(address) != address; }

bool have_been_made() { return last_key != 0; }

void for_each_pointer(void* context, void (*visit)(void*, trace::ObjectKey, std::uint64_t)) {
  for (std::size_t bucket = 0; bucket < buckets && have_been_made(); ++bucket) {
    for (std::size_t way = 0; way < ways; ++way) {
      const auto name = static_cast<std::uint64_t>(names[bucket][way].load());
      const libraries::LibraryRow* row = name != 0 ? hooked[(name >> library_shift) - 1].row : nullptr;
      const std::size_t kind = name % (1UL << library_shift) >> kind_shift;
      if (row != nullptr && kind < row->objects.size() &&
          row->objects[kind].handle == libraries::ObjectRow::Handle::pointer)
        visit(context, entries[way][bucket].key, name % (1UL << kind_shift));
    }
  }
}

void forget(const Hooked& library) {
  const auto own = static_cast<std::uint64_t>(name_of(library, 0, 0));
  const std::lock_guard lock(mutex);
  if (library.row != nullptr) forget_if([own](std::uint64_t name) { return (name ^ own) >> library_shift == 0; });
}

void forget_parent() {
  mutex.reset();
  forget_if([](std::uint64_t /*name*/) { return true; });
  for (auto& word : held_back) word = 0;
  last_key = 0;
}

}  // namespace tallymem::record::library::objects

namespace tallymem::record::library {

void write_last_uses(Lane& lane) {
  using namespace objects;
  const std::lock_guard lock(mutex);
  for (std::size_t word = 0; word < std::size(held_back); ++word) {
    for (std::uint64_t left = held_back[word] != 0 ? held_back[word].exchange(0) : 0; left != 0; left &= left - 1) {
      const std::size_t bucket = 64 * word + std::countr_zero(left);
      for (std::size_t way = 0; way < ways; ++way) {
        if (names[bucket][way] != Name{}) write_held_back(lane, entries[way][bucket]);
      }
    }
  }
}

void on_exit() {
  if (Lane* lane = objects::last_key != 0 && is_own_process() ? current_lane() : nullptr) {
    const Busy busy(*lane);
    write_last_uses(*lane);
  }
}

}  // namespace tallymem::record::library
