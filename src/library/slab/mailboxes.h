#pragma once

#include "library/device.h"
#include "library/slab/layout.h"

namespace tallymem::library {

/// The memory that MPI is given, for one transform at a time, which waits for its stream before it lets go.
///
/// They are cached because pinning is slow, and so is MPI's first use of an address. On the device they are not from
/// the pool, whose memory a CUDA-aware MPI cannot always share between processes.
class Mailboxes : public Cached {
 public:
  static Cache::Lease lease(Device& device, const Context& context, std::size_t each_bytes, bool are_pinned);

  Mailboxes(Budget& budget, const CacheKey& its_key, std::size_t each_bytes, bool are_pinned);
  ~Mailboxes() override;

  /// Chunks take turns.
  [[nodiscard]] std::byte* outgoing(std::int64_t turn) const { return start_ + turn % 2 * each_bytes_; }
  [[nodiscard]] std::byte* incoming(std::int64_t turn) const { return outgoing(turn) + 2 * each_bytes_; }
  [[nodiscard]] CUevent packed(std::int64_t turn) const { return packed_.at(turn % 2).get(); }

 private:
  std::size_t each_bytes_;
  bool are_pinned_;
  std::array<OwnedEvent, 2> packed_;
  std::byte* start_ = nullptr;
};

}  // namespace tallymem::library
