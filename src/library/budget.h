// Counts what the library holds on one device, and keeps that within a limit. It never waits and drops nothing: a
// request that does not fit is a Shortage, on which the Device acts.
#pragma once

#include <tallymem/device.h>

#include <list>
#include <mutex>

#include "library/graph_uses.h"
#include "library/holding.h"

namespace tallymem::library {

/// Safe across threads. Whatever takes a stream, or may throw a Shortage, needs a Scope.
class Budget {
 public:
  explicit Budget(int device) : device_(device) {}

  /// Gives the holding an address in the pool, and counts it. It enters the scope unless that succeeds at once.
  void allocate(Holding& holding, CUstream stream, LateScope& scope);
  /// Counts memory that is outside the pool.
  void admit(Holding& holding);

  /// Frees its address in the stream's order, and counts it no longer.
  void free(Holding& holding, CUstream stream) noexcept;
  /// Counts it no longer, if it was counted.
  void dismiss(Holding& holding) noexcept;
  /// The same for what was admitted and could not be made, which is no reason to try again.
  void withdraw(Holding& holding) noexcept;

  /// Counts nothing that has ended with its context.
  void forget_ended() noexcept;

  void set_limit(std::size_t bytes);
  /// Rises whenever something is given up.
  [[nodiscard]] std::uint64_t releases() const;

  /// Gives the pools' free memory back to the driver, as far as the host has seen the frees complete.
  void trim() noexcept;
  /// Whether waiting for the device, and `settle`, could give any back.
  [[nodiscard]] bool has_unsettled() const;
  /// Waits for the device, and gives back all that is free.
  void settle();

  [[nodiscard]] tallymem_usage usage() const;
  [[nodiscard]] std::string describe_holders() const;

 private:
  [[nodiscard]] bool take_from_pool(Holding& holding, CUstream stream);
  void strand(Holding& holding, CUstream stream);
  void require_room(std::size_t bytes) const;
  [[nodiscard]] bool driver_figure_allows(std::size_t more, std::size_t limit);
  [[noreturn]] void refuse(std::size_t bytes) const;
  [[nodiscard]] std::size_t reserved() const;
  void trim_pools() noexcept;
  void count(Holding& holding);
  void uncount(Holding& holding);
  void release(Holding& holding);

  const int device_;
  mutable std::mutex mutex_;
  std::size_t limit_ = TALLYMEM_UNLIMITED;
  std::size_t held_ = 0;  // never above the limit
  std::size_t outside_pools_ = 0;
  std::size_t known_room_ = 0;  // the driver's figure is at least this far below the limit
  std::uint64_t releases_ = 0;
  Holding ring_{Holding::Role::buffer, 0, ""};

  // A pool's cap is fixed, so a new limit may take a new pool. The old ones stay until their last block is freed.
  std::list<Pool> pools_;
  Pool* current_ = nullptr;

  /// A buffer that its stream would not free, since it was being captured. The graph may use it.
  struct Stranded {
    explicit Stranded(const Holding& old);

    Holding holding;
    GraphUses graphs;
    /// The first wait that began with no graph having it. After that, no queued work has it either.
    std::uint64_t free_after = UINT64_MAX;
  };
  std::list<Stranded> stranded_;
  std::uint64_t waits_begun_ = 0;
};

}  // namespace tallymem::library
