// A device's context, budget and cache, and what happens between them when memory is short.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "library/cache.h"
#include "library/failure.h"

namespace tallymem::library {

/// Safe across threads. It is never destroyed, so owners may go at any point of the exit.
class Device {
 public:
  /// By its ordinal, or TALLYMEM_CURRENT_DEVICE.
  static Device& at(int ordinal);

  explicit Device(int its_ordinal) : ordinal(its_ordinal), budget(its_ordinal) {}

  /// The living one, which is started if there is none.
  const Context& context();
  [[nodiscard]] bool has_been_used() const { return context_ != nullptr; }

  /// Returns `attempt()`. After each Shortage it gives something up and tries again, until nothing is left; the error
  /// then says that it cannot do `wanted()`. If a stream is given, it does not wait while that is being captured.
  auto insist(const auto& wanted, const auto& attempt, const CUstream* stream = nullptr) {
    for (Pressure pressure;;) {
      try {
        return attempt();
      } catch (const Shortage& shortage) {
        if (shortage.is_hopeless || !give_way(pressure, stream == nullptr || !is_capturing(*stream)))
          refuse(wanted(), shortage);
      }
    }
  }

  /// It makes the context current only if it must: to switch and back costs more than all else that a buffer adds.
  void allocate(Holding& holding, const Context& context, CUstream stream);
  /// It starts no context.
  void release_idle();

  /// The cache's object with this key, or else the one that `make()` gives.
  Cache::Lease lease(const CacheKey& key, Cache::Sharing sharing, const auto& wanted, const auto& make) {
    if (Cache::Lease found = cache.find(key, sharing)) return found;
    require_not_exiting();
    const Scope scope(*key.context);
    const std::lock_guard lock(making_);
    if (Cache::Lease found = cache.find(key, sharing)) return found;
    // Releasing never waits, so this is what bounds the cache of a program that runs ahead of the device.
    cache.shed(true);
    return cache.insert(insist(wanted, make));
  }

  static void require_not_exiting();

  const int ordinal;
  Budget budget;
  Cache cache;

 private:
  static int current_ordinal();
  struct Pressure {
    int waits = 0;
    std::optional<std::uint64_t> releases_before_wait;
  };
  /// Returns whether another attempt may fare better.
  bool give_way(Pressure& pressure, bool may_wait);
  [[noreturn]] void refuse(const std::string& wanted, const Shortage& shortage) const;

  std::mutex starting_;
  std::mutex making_;
  std::atomic<const Context*> context_ = nullptr;
};

}  // namespace tallymem::library
