// Turns the ranks' shares of the rows into shares of the columns, or back, a chunk at a time.
#pragma once

#include <functional>

#include "library/fft/kernels.h"
#include "library/slab/mailboxes.h"
#include "library/slab/team.h"

namespace tallymem::library {

/// All ranks make each call together, and throw together. It needs a Scope.
struct Exchange {
  /// Queues what is to be done to some of this rank's own rows, which are whole.
  using OnRows = std::function<void(std::int64_t first, std::int64_t count)>;

  /// Each returns with its last chunk still queued.
  void outward(const OnRows& before_leaving) const;
  void homeward(const OnRows& after_arriving) const;

  const Team& team;
  const Layout& layout;
  const Kernels& kernels;
  const Mailboxes& mailboxes;
  void* data;
  std::size_t element_bytes;
  CUstream stream;

 private:
  void run(Holds from, const OnRows& on_rows) const;
  void find_blocks(const Parcel& parcel, Team::Blocks& blocks) const;
};

}  // namespace tallymem::library
