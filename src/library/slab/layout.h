// Where a rank's data lies before and after an exchange, and in what chunks it goes. It touches no device.
#pragma once

#include <tallymem/fft_slab.h>

#include "library/fft/parcel.h"
#include "library/fft/transform.h"

namespace tallymem::library {

/// The exchange is in place because it takes the rows from last to first on the way out, and from first to last on the
/// way home. The dealt rows are shifted just so far that none lands on a row that has yet to be sent.
class Layout {
 public:
  /// Two to send from and two to receive into, so that the device fills one while MPI empties the other.
  static constexpr std::size_t mailboxes = 4;

  /// The mailboxes take no more than `room` together, if that is at least `least_room()`.
  Layout(const Transform& whole, int rank, int ranks, std::size_t room);

  [[nodiscard]] std::size_t least_room() const;
  [[nodiscard]] std::size_t mailbox_bytes() const;

  /// The same on all ranks.
  [[nodiscard]] std::int64_t chunks() const;
  [[nodiscard]] Chunk chunk(std::int64_t index) const;

  [[nodiscard]] std::int64_t own_rows() const { return slab.dealing.rows.count(slab.rank); }
  [[nodiscard]] std::int64_t own_columns() const { return slab.columns.count(slab.rank); }
  [[nodiscard]] std::size_t row_bytes() const { return slab.columns.total * slab.depth * element_bytes_; }

  /// All but its workspace.
  [[nodiscard]] tallymem_fft_part part(tallymem_fft_layout spectrum) const;

  const Slab slab;

 private:
  /// Of one row and one layer, on the rank that needs most.
  [[nodiscard]] std::size_t line_bytes() const;
  [[nodiscard]] std::int64_t chunks_in_depth() const { return (slab.depth - 1) / layers_ + 1; }

  std::size_t element_bytes_;
  std::int64_t rows_, layers_;  // of a full chunk
};

}  // namespace tallymem::library
