// Short transforms of many neighbouring lines, between one read of memory and one write.
#pragma once

#include "butterfly.h"

/// The sizes of butterfly, in rising order. Larger ones, and 17 and 19, do not fit a thread's registers.
// clang-format off
#define TALLYMEM_RADICES(EACH) \
  EACH(2) EACH(3) EACH(4) EACH(5) EACH(6) EACH(7) EACH(8) EACH(9) EACH(10) EACH(11) EACH(12) EACH(13) EACH(14) \
  EACH(15) EACH(16) EACH(18) EACH(20)
// clang-format on

namespace tallymem::library {

/// Line (outer, middle, column) has its point p at outer * `outer` + middle * `middle` + p * `point` + column.
struct Strided {
  void* start;
  std::int64_t outer, middle, point;
  bool conjugates;  // the inverse transform is the forward one between two conjugations
};

/// A block of threads takes a tile of lines through up to three stages of butterflies, in shared memory between them.
/// Neighbouring threads have neighbouring lines, so they read memory together and need the same twiddles.
struct Sweep {
  static constexpr unsigned most_threads = 256;
  static constexpr unsigned most_stages = 3;

  struct Stage {
    unsigned radix, butterflies;
    /// A row for each butterfly's place in its group. After the last stage, a row for each middle, or null.
    const void* twiddles;
  };

  [[nodiscard]] unsigned length() const { return stages[0].radix * stages[0].butterflies; }
  [[nodiscard]] unsigned shared_elements() const { return stage_count > 1 ? stages[0].radix * pitch : 0; }

  Strided from, to;
  unsigned columns, middles, lines;
  unsigned stage_count;
  Stage stages[most_stages];
  unsigned width_bits;  // a tile has 2^width_bits lines
  unsigned pitch;       // in shared memory, between the first stage's outputs
  bool writes_along;    // in the last stage, neighbouring threads have neighbouring points
};

/// Tables in which row j has exp(-2 pi i j k / (rows * columns)) in column k. They follow one another.
struct Twiddles {
  static constexpr unsigned most = 2 * Sweep::most_stages - 1;

  [[nodiscard]] unsigned entries() const {
    unsigned sum = 0;
    for (const auto& table : tables) sum += table.rows * table.columns;
    return sum;
  }

  void* start;
  struct {
    unsigned rows, columns;
  } tables[most];
};

namespace sweeps {

template <class Real>
TALLYMEM_ON_DEVICE void fill_twiddle(const Twiddles& twiddles, unsigned index) {
  auto* const entry = static_cast<Complex<Real>*>(twiddles.start) + index;
  for (const auto& table : twiddles.tables) {
    const unsigned size = table.rows * table.columns;
    if (index < size) {
      *entry = rounded<Real>(root_of_unity(std::int64_t{index / table.columns} * (index % table.columns), size, -1));
      return;
    }
    index -= size;
  }
}

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile or a table fit 32 bits
/// Decimation in frequency: each stage writes where it read, and the last puts the digits in order as it leaves.
/// A barrier must come between the stages.
template <class Real>
struct Tile {
  using Element = Complex<Real>;

  TALLYMEM_ON_DEVICE void run_stage(unsigned stage, unsigned thread, unsigned threads) const {
    switch (sweep.stages[stage].radix) {
#define TALLYMEM_CASE(radix) \
  case radix:                \
    return run_butterflies<radix>(stage, thread, threads);
      TALLYMEM_RADICES(TALLYMEM_CASE)
#undef TALLYMEM_CASE
      default:
        return;
    }
  }

  template <int Radix>
  TALLYMEM_ON_DEVICE void run_butterflies(unsigned stage, unsigned thread, unsigned threads) const {
    const bool is_along = stage + 1 == sweep.stage_count && sweep.writes_along;
    const unsigned count = sweep.stages[stage].butterflies;
    for (unsigned item = thread; item < count << sweep.width_bits; item += threads) {
      const unsigned in_tile = is_along ? item / count : item & ((1U << sweep.width_bits) - 1);
      const unsigned which = is_along ? item - in_tile * count : item >> sweep.width_bits;
      run_butterfly<Radix>(stage, which, in_tile);
    }
  }

  template <int Radix>
  TALLYMEM_ON_DEVICE void run_butterfly(unsigned stage, unsigned which, unsigned in_tile) const {
    const bool is_last = stage + 1 == sweep.stage_count;
    const unsigned count = sweep.stages[stage].butterflies;
    const auto* const twiddles = static_cast<const Element*>(sweep.stages[stage].twiddles);
    const unsigned line = (block << sweep.width_bits) + in_tile;
    if (line >= sweep.lines) return;

    Element values[Radix];
    Element* slots = shared + in_tile;
    unsigned row = which;
    unsigned step = sweep.pitch;
    if (stage == 0) {
      slots += which << sweep.width_bits;
      read(values, place_of(line), which, count);
    } else {
      row = which / sweep.stages[0].radix;
      slots +=
          (which - row * sweep.stages[0].radix) * sweep.pitch + ((is_last ? row * Radix : row) << sweep.width_bits);
      step = (is_last ? 1 : sweep.stages[2].radix) << sweep.width_bits;
      TALLYMEM_UNROLLED
      for (int k = 0; k < Radix; ++k) values[k] = slots[k * step];
    }
    butterfly(values);
    if (is_last) return write(values, place_of(line), which, count, twiddles);
    const Element* const its_row = twiddles + row * Radix;
    slots[0] = values[0];
    TALLYMEM_UNROLLED
    for (int k = 1; k < Radix; ++k) slots[k * step] = values[k] * look_up(its_row + k);
  }

  struct Place {
    unsigned outer, middle, column;

    [[nodiscard]] TALLYMEM_ON_DEVICE Element* in(const Strided& side, unsigned point) const {
      return static_cast<Element*>(side.start) + outer * side.outer + middle * side.middle + point * side.point +
             column;
    }
  };

  [[nodiscard]] TALLYMEM_ON_DEVICE Place place_of(unsigned line) const {
    const unsigned above = line / sweep.columns;
    return {above / sweep.middles, above % sweep.middles, line % sweep.columns};
  }

  template <int Radix>
  TALLYMEM_ON_DEVICE void read(Element (&values)[Radix], Place place, unsigned which, unsigned count) const {
    const Element* from = place.in(sweep.from, which);
    const std::int64_t step = count * sweep.from.point;
    TALLYMEM_UNROLLED
    for (int k = 0; k < Radix; ++k, from += step) values[k] = load_once(from);
    const Real sign = sweep.from.conjugates ? -1 : 1;
    TALLYMEM_UNROLLED
    for (int k = 0; k < Radix; ++k) values[k].im *= sign;
  }

  template <int Radix>
  TALLYMEM_ON_DEVICE void write(Element (&values)[Radix], Place place, unsigned which, unsigned count,
                                const Element* twiddles) const {
    Element* to = place.in(sweep.to, which);
    const std::int64_t step = count * sweep.to.point;
    if (twiddles != nullptr) {
      twiddles += place.middle * count * Radix + which;
      TALLYMEM_UNROLLED
      for (int k = 0; k < Radix; ++k) values[k] = values[k] * look_up(twiddles + k * count);
      TALLYMEM_UNROLLED
      for (int k = 0; k < Radix; ++k, to += step) *to = values[k];
      return;
    }
    const Real sign = sweep.to.conjugates ? -1 : 1;
    TALLYMEM_UNROLLED
    for (int k = 0; k < Radix; ++k, to += step) store_once(to, Element{values[k].re, sign * values[k].im});
  }

  const Sweep& sweep;
  unsigned block;
  Element* shared;
};
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace sweeps
}  // namespace tallymem::library
