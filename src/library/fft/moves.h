// The kernels that copy lines between the array and a panel, and that turn a complex transform into a real one.
#pragma once

#include "element.h"
#include "shares.h"

namespace tallymem::library {

/// A side too long for the workspace is taken as a matrix. Its columns are transformed and `twiddled`, its rows are
/// transformed, and it is transposed where it lies. The transposition is that of Catanzaro, Keller and Garland (2014):
/// the other three steps, of which each moves elements only within columns or only within rows.
/// A side that has come from several ranks is `dealt`: see Dealing.
enum class Step : int { none, twiddled, rotate_columns, shuffle_rows, shuffle_columns, dealt };

struct Matrix {
  std::int64_t rows, columns;
  std::int64_t unit;    // elements that move together: those of the axes after this side
  std::int64_t period;  // columns / gcd(rows, columns)
};

/// An exchange leaves the ranks' rows like dealt cards, after `shift` unused ones: the first of each rank, then the
/// second of each, and so on. A line may lie like that before its transform, after it, or both.
struct Dealing {
  Shares rows;
  std::int64_t shift;
  bool before, after;

  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t place(std::int64_t rank, std::int64_t its_row) const {
    return shift + its_row * rows.ranks + rank;
  }
  [[nodiscard]] TALLYMEM_ON_BOTH std::int64_t place(std::int64_t row) const {
    const std::int64_t rank = rows.owner(row);
    return place(rank, row - rows.first(rank));
  }
};

/// The lines along one axis. Element j of line q is at (q / inner * length + j) * inner + q % inner.
struct Lines {
  std::int64_t length, inner;
  Step step;
  Matrix matrix;
  Dealing dealing;
};

/// Some lines, between the array and a panel in which each is contiguous. A block of threads moves one tile.
struct Move {
  static constexpr unsigned threads = plain_threads;
  static constexpr unsigned tile_bits = 10;
  static constexpr unsigned tile_elements = 1 << tile_bits;
  static constexpr unsigned tile_room = tile_elements + tile_elements / 32;  // padded, against bank conflicts

  void* array;
  void* panel;
  Lines lines;
  std::int64_t first, count;
  unsigned width_bits;  // a tile has 2^width_bits lines, and no more than there are threads
  unsigned tiles_across;
  int sign;
};

/// Between the transform of n reals and that of the same bytes taken as n / 2 complex numbers.
struct Fold {
  void* row;
  std::int64_t half;
  int sign;
};

namespace moves {

/// Where in its line the element is that a gather puts at `at`. `which` is the matrix's column.
TALLYMEM_ON_DEVICE std::int64_t source(const Lines& lines, std::int64_t which, std::int64_t at) {
  const Matrix& matrix = lines.matrix;
  if (lines.step == Step::dealt && lines.dealing.before) return lines.dealing.place(at);
  if (lines.step == Step::rotate_columns) return (at + which / matrix.period) % matrix.rows;
  if (lines.step != Step::shuffle_columns) return at;
  const std::int64_t place = at * matrix.columns + which;
  return (place % matrix.rows + matrix.rows - place / matrix.rows / matrix.period) % matrix.rows;
}

/// Where in its line a scatter puts the element that is at `at`. `which` is the matrix's row.
TALLYMEM_ON_DEVICE std::int64_t target(const Lines& lines, std::int64_t which, std::int64_t at) {
  const Matrix& matrix = lines.matrix;
  if (lines.step == Step::dealt && lines.dealing.after) return lines.dealing.place(at);
  if (lines.step != Step::shuffle_rows) return at;
  return ((which + at / matrix.period) % matrix.rows + at * matrix.rows) % matrix.columns;
}

/// A gather is `on_array` and then `on_panel`, and a scatter the reverse, with a barrier between them. In each half,
/// neighbouring threads touch neighbouring memory.
template <class Real, bool Gathers, bool HasStep>
struct Tile {
  using Element = Complex<Real>;
  static constexpr unsigned per_thread = Move::tile_elements / Move::threads;

  TALLYMEM_ON_DEVICE Tile(const Move& its_move, unsigned block, Element* its_shared)
      : move(its_move),
        shared(its_shared),
        first_line(std::int64_t{block % move.tiles_across} << move.width_bits),
        first_at(std::int64_t{block / move.tiles_across} << (Move::tile_bits - move.width_bits)) {}

  TALLYMEM_ON_DEVICE Element& slot(unsigned index) const { return shared[index + index / 32]; }

  TALLYMEM_ON_DEVICE void on_array(unsigned thread) const {
    const Lines& lines = move.lines;
    const std::int64_t in_panel = first_line + (thread & ((1U << move.width_bits) - 1));
    if (in_panel >= move.count) return;
    const std::int64_t line = move.first + in_panel;
    const std::int64_t outer = line < lines.inner ? 0 : line / lines.inner;
    Element* const start = static_cast<Element*>(move.array) + outer * (lines.length - 1) * lines.inner + line;
    const std::int64_t which = HasStep ? line / lines.matrix.unit : 0;
    // All the loads are under way before the first is needed.
    Element values[per_thread]{};
    for (unsigned turn = 0; turn < per_thread; ++turn) {
      const unsigned index = thread + turn * Move::threads;
      const std::int64_t at = first_at + (index >> move.width_bits);
      if (at >= lines.length) continue;
      if constexpr (Gathers) {
        values[turn] = load_once(start + (HasStep ? source(lines, which, at) : at) * lines.inner);
      } else if constexpr (HasStep) {
        store_once(start + target(lines, which, at) * lines.inner, twiddled(slot(index), which * at));
      } else {
        store_once(start + at * lines.inner, slot(index));
      }
    }
    for (unsigned turn = 0; Gathers && turn < per_thread; ++turn) slot(thread + turn * Move::threads) = values[turn];
  }

  TALLYMEM_ON_DEVICE void on_panel(unsigned thread) const {
    const unsigned height_bits = Move::tile_bits - move.width_bits;
    Element values[per_thread]{};
    unsigned places[per_thread];
    for (unsigned turn = 0; turn < per_thread; ++turn) {
      const unsigned index = thread + turn * Move::threads;
      const unsigned line = index >> height_bits;
      const unsigned at = index & ((1U << height_bits) - 1);
      places[turn] = at << move.width_bits | line;
      if (first_line + line >= move.count || first_at + at >= move.lines.length) continue;
      Element& stored = static_cast<Element*>(move.panel)[(first_line + line) * move.lines.length + first_at + at];
      if constexpr (Gathers) {
        stored = slot(places[turn]);
      } else {
        values[turn] = stored;
      }
    }
    for (unsigned turn = 0; !Gathers && turn < per_thread; ++turn) slot(places[turn]) = values[turn];
  }

  TALLYMEM_ON_DEVICE Element twiddled(Element value, std::int64_t part) const {
    if (move.lines.step != Step::twiddled) return value;
    const Matrix& matrix = move.lines.matrix;
    return rounded<Real>(Complex<double>{value.re, value.im} *
                         root_of_unity(part, matrix.rows * matrix.columns, move.sign));
  }

  const Move& move;
  Element* shared;
  std::int64_t first_line, first_at;
};

/// Elements k and half - k depend on each other alone. The even and the odd reals' transforms are told apart by their
/// symmetry, and joined as in one step of any FFT; the inverse undoes that.
template <class Real>
TALLYMEM_ON_DEVICE void fold_pair(const Fold& fold, std::int64_t k) {
  if (2 * k > fold.half) return;
  auto* const row = static_cast<Complex<Real>*>(fold.row);
  const bool is_forward = fold.sign < 0;
  Complex<double> a{row[k].re, row[k].im};
  const Complex<Real> partner = row[k == 0 && is_forward ? 0 : fold.half - k];
  Complex<double> b{partner.re, partner.im};
  if (k == 0 && !is_forward) a.im = b.im = 0;
  const double scale = is_forward ? 0.5 : 1;
  const Complex<double> even{scale * (a.re + b.re), scale * (a.im - b.im)};
  const double times_i = scale * fold.sign;
  const Complex<double> odd =
      Complex<double>{-times_i * (a.im + b.im), times_i * (a.re - b.re)} * root_of_unity(k, 2 * fold.half, fold.sign);
  row[k] = {static_cast<Real>(even.re + odd.re), static_cast<Real>(even.im + odd.im)};
  row[fold.half - k] = {static_cast<Real>(even.re - odd.re), static_cast<Real>(odd.im - even.im)};
}

}  // namespace moves
}  // namespace tallymem::library

/// The kernels that move tiles: MOVE(name, Real, gathers, has_step)
// clang-format off
#define TALLYMEM_MOVE_KERNELS(MOVE) \
  MOVE(tallymem_gather_float, float, true, false)              MOVE(tallymem_gather_double, double, true, false) \
  MOVE(tallymem_scatter_float, float, false, false)            MOVE(tallymem_scatter_double, double, false, false) \
  MOVE(tallymem_gather_step_float, float, true, true)          MOVE(tallymem_gather_step_double, double, true, true) \
  MOVE(tallymem_scatter_step_float, float, false, true)        MOVE(tallymem_scatter_step_double, double, false, true)
// clang-format on
