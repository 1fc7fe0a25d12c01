#include "library/slab/layout.h"

#include <algorithm>

#include "library/failure.h"

namespace tallymem::library {
namespace {

/// There must be several chunks for the device and MPI to overlap, unless they would be so small that their delays
/// count.
constexpr std::size_t wanted_chunks = 8;
constexpr std::size_t small_mailbox = std::size_t{1} << 20;
/// All of them must fit the cache, at its default size.
constexpr std::size_t large_mailbox = std::size_t{48} << 20;
/// MPI counts in an int.
constexpr std::size_t longest_line = std::size_t{8} << 30;

Slab slab_of(const Transform& whole, int rank, int ranks) {
  const Shares rows{whole.sides[0], ranks};
  const Shares columns{whole.stored_side(1), ranks};
  // A row of each rank arrives for each that leaves. With fewer columns than the mean, the arrivals take less room.
  const std::int64_t own = columns.count(rank);
  const std::int64_t lag = (rows.most() - 1) * std::max(columns.total - ranks * own, std::int64_t{0});
  const std::int64_t shift = own == 0 ? 0 : (lag + own - 1) / own;
  return {{rows, shift}, columns, whole.rank == 3 ? whole.stored_side(2) : 1, rank};
}

/// The size of the fewest equal parts that are at most `most`.
std::int64_t evened(std::int64_t total, std::size_t most) {
  const std::int64_t parts = (total - 1) / static_cast<std::int64_t>(std::max(most, std::size_t{1})) + 1;
  return (total - 1) / parts + 1;
}

}  // namespace

Layout::Layout(const Transform& whole, int rank, int ranks, std::size_t room)
    : slab(slab_of(whole, rank, ranks)), element_bytes_(whole.element_bytes()) {
  require(line_bytes() <= longest_line, "a line along the second side of ", whole.name(), " is above the limit of ",
          Size{longest_line});
  const std::size_t share = slab.dealing.rows.most() * row_bytes() / wanted_chunks;
  const std::size_t lines = std::min(room / mailboxes, std::clamp(share, small_mailbox, large_mailbox)) / line_bytes();
  layers_ = evened(slab.depth, lines);
  rows_ = evened(slab.dealing.rows.most(), lines / slab.depth);
}

std::size_t Layout::line_bytes() const { return slab.columns.ranks * slab.columns.most() * element_bytes_; }
std::size_t Layout::least_room() const { return mailboxes * line_bytes(); }
std::size_t Layout::mailbox_bytes() const { return rows_ * layers_ * line_bytes(); }

std::int64_t Layout::chunks() const { return ((slab.dealing.rows.most() - 1) / rows_ + 1) * chunks_in_depth(); }

Chunk Layout::chunk(std::int64_t index) const {
  const std::int64_t first_row = index / chunks_in_depth() * rows_;
  const std::int64_t first_layer = index % chunks_in_depth() * layers_;
  return {first_row, std::min(rows_, slab.dealing.rows.most() - first_row), first_layer,
          std::min(layers_, slab.depth - first_layer)};
}

tallymem_fft_part Layout::part(tallymem_fft_layout spectrum) const {
  const Shares& rows = slab.dealing.rows;
  const Shares& spread = spectrum == TALLYMEM_FFT_TRANSPOSED ? slab.columns : rows;
  const std::size_t dealt_bytes = (slab.dealing.shift + rows.total) * own_columns() * slab.depth * element_bytes_;
  return {rows.first(slab.rank), own_rows(), spread.first(slab.rank), spread.count(slab.rank),
          std::max(own_rows() * row_bytes(), dealt_bytes)};
}

}  // namespace tallymem::library
