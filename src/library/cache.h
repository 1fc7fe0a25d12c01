// A device's plans and handles. One that nobody has is idle, and may be dropped once the device is done with it.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "library/budget.h"
#include "library/queued_work.h"

namespace tallymem::library {

struct CacheKey {
  enum class Kind { fft, fft_columns, mailboxes, cublas };

  const Context* context;
  Kind kind;
  std::array<std::int64_t, 6> values;

  bool operator==(const CacheKey&) const = default;
};

class Cached {
 public:
  /// Counts `bytes`, an estimate of what its library takes for it, before that is taken.
  /// Pinned bytes count towards the cache's bound alone.
  Cached(Budget& budget, const CacheKey& its_key, std::size_t bytes, std::string_view name,
         std::size_t pinned_bytes = 0);
  Cached(const Cached&) = delete;
  Cached& operator=(const Cached&) = delete;
  /// A derived class leaves its library's objects alone if the context has ended: they would free addresses that may
  /// be someone else's by now.
  virtual ~Cached() { is_made_ ? budget_.dismiss(holding) : budget_.withdraw(holding); }

  const CacheKey key;
  Holding holding;
  // Its users', while it has any; then the cache's.
  QueuedWork work;
  GraphUses graphs;

 private:
  friend class Cache;

  Budget& budget_;
  std::size_t weight_;
  bool is_made_ = false;
  int users_ = 0;
  std::list<std::unique_ptr<Cached>>::iterator place_;
};

/// cuFFT and cuBLAS tear themselves down in exit handlers, which they install when first used. Call this after that.
void watch_for_exit();
/// Whether such a handler may have run.
bool is_exiting() noexcept;

/// Safe across threads.
class Cache {
 public:
  struct Release {
    void operator()(Cached* object) const noexcept { cache->release(*object); }
    Cache* cache;
  };
  using Lease = std::unique_ptr<Cached, Release>;

  enum class Sharing { shared, alone };
  /// Null if there is none.
  Lease find(const CacheKey& key, Sharing sharing);
  Lease insert(std::unique_ptr<Cached> object);

  /// Drops the object that has been idle longest of those that the device is done with. Failing that, and if
  /// `may_wait`, it waits for the oldest of the rest. Returns whether it dropped one.
  bool drop_oldest(bool may_wait) noexcept;
  /// Drops the idle objects that are above the bounds, or have outlived their context.
  void shed(bool may_wait) noexcept;

  void set_bounds(std::size_t bytes, std::size_t objects);

 private:
  struct Hash {
    std::size_t operator()(const CacheKey& key) const noexcept;
  };
  using Objects = std::list<std::unique_ptr<Cached>>;
  enum class Which { any, surplus };

  Lease lend(Cached& object);
  void release(Cached& object) noexcept;
  bool drop(Which which, bool may_wait) noexcept;
  Cached* choose(Which which, bool may_wait) noexcept;
  /// It counts those that graphs have, too.
  [[nodiscard]] bool is_over_bounds() const { return idle_.size() > most_objects_ || idle_bytes_ > most_bytes_; }

  // Held until a dropped object has left the budget, so that no other thread gives up meanwhile. It comes first.
  std::mutex dropping_;
  std::mutex mutex_;
  Objects lent_;
  Objects idle_;  // oldest first
  std::size_t idle_bytes_ = 0;
  std::unordered_multimap<CacheKey, Cached*, Hash> index_;
  std::size_t most_bytes_ = std::size_t{256} << 20;
  std::size_t most_objects_ = 16;
};

}  // namespace tallymem::library
