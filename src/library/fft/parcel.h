// The kernel that copies a chunk of a rank's slab to or from the buffer that MPI is given.
#pragma once

#include "moves.h"

namespace tallymem::library {

/// An array of rows x columns x depth, of which a rank has either its share of the rows or its share of the columns.
struct Slab {
  Dealing dealing;  // of the rows, while it has its columns
  Shares columns;
  std::int64_t depth;
  std::int64_t rank;
};

/// What is exchanged at once: the same few of each rank's own rows, as far as it has them, over a part of the depth.
struct Chunk {
  std::int64_t first_row, rows;
  std::int64_t first_layer, layers;

  /// Of these rows, for a rank with this many.
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t rows_among(std::int64_t count) const {
    return count - first_row < rows ? count - first_row : rows;
  }
};

enum class Holds : int { rows, columns };

/// The buffer has a block for each rank in turn, of one rank's rows x the other's columns x the chunk's layers.
struct Parcel {
  struct Block {
    std::int64_t start, count;
  };

  [[nodiscard]] TALLYMEM_ON_BOTH Block block_of(std::int64_t other) const {
    const std::int64_t rows = chunk.rows_among(slab.dealing.rows.count(holds == Holds::rows ? slab.rank : other));
    const std::int64_t columns = slab.columns.count(holds == Holds::rows ? other : slab.rank);
    const std::int64_t before = holds == Holds::rows ? rows * slab.columns.first(other) : chunk.rows * columns * other;
    return {before * chunk.layers, rows * columns * chunk.layers};
  }

  /// With the gaps that ranks with fewer rows leave.
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t elements() const {
    const Block last = block_of(slab.columns.ranks - 1);
    return last.start + last.count;
  }

  void* array;
  void* buffer;
  Slab slab;
  Chunk chunk;
  Holds holds;
  bool packs;
};

/// Copies the buffer's element `index`.
template <class Real>
TALLYMEM_ON_DEVICE void copy_of_parcel(const Parcel& parcel, std::int64_t index) {
  if (index >= parcel.elements()) return;
  const Slab& slab = parcel.slab;
  const Chunk& chunk = parcel.chunk;
  const bool holds_rows = parcel.holds == Holds::rows;
  const std::int64_t cell = index / chunk.layers;
  const std::int64_t other = holds_rows
                                 ? slab.columns.owner(cell / chunk.rows_among(slab.dealing.rows.count(slab.rank)))
                                 : cell / (chunk.rows * slab.columns.count(slab.rank));
  const Parcel::Block block = parcel.block_of(other);
  if (index >= block.start + block.count) return;
  const std::int64_t columns = slab.columns.count(holds_rows ? other : slab.rank);
  const std::int64_t in_block = cell - block.start / chunk.layers;
  const std::int64_t row = chunk.first_row + in_block / columns;
  const std::int64_t row_start =
      holds_rows ? row * slab.columns.total + slab.columns.first(other) : slab.dealing.place(other, row) * columns;
  Complex<Real>* const in_array = static_cast<Complex<Real>*>(parcel.array) +
                                  (row_start + in_block % columns) * slab.depth + chunk.first_layer +
                                  index % chunk.layers;
  Complex<Real>* const in_buffer = static_cast<Complex<Real>*>(parcel.buffer) + index;
  *(parcel.packs ? in_buffer : in_array) = *(parcel.packs ? in_array : in_buffer);
}

}  // namespace tallymem::library
