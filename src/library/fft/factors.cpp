#include "library/fft/factors.h"

#include <tallymem/fft.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

namespace tallymem::library {
namespace {

#define TALLYMEM_LISTED(radix) unsigned{radix},
constexpr std::array radices{TALLYMEM_RADICES(TALLYMEM_LISTED)};
#undef TALLYMEM_LISTED
constexpr unsigned longest_sweep = radices.back() * radices.back() * radices.back();

constexpr std::size_t cache_line = 128;
/// A larger tile has its threads start less often, but beyond this it only takes the room of others.
constexpr std::size_t tile_goal = std::size_t{64} << 10;

/// As few and as even as can be, with the largest first, since that stage has the most reads under way. Empty if none.
std::vector<unsigned> radices_of(unsigned length) {
  const auto is_radix = [](unsigned number) { return std::ranges::binary_search(radices, number); };
  if (is_radix(length)) return {length};
  for (const unsigned first : radices) {
    if (length % first == 0 && length / first <= first && is_radix(length / first)) return {first, length / first};
  }
  for (const unsigned first : radices) {
    for (const unsigned second : radices) {
      const unsigned third = length / first / second;
      if (first * second * third == length && second <= first && third <= second && is_radix(third))
        return {first, second, third};
    }
  }
  return {};
}

std::optional<Sweep> sweep_of(std::int64_t length, bool writes_along, std::size_t element_bytes,
                              std::size_t shared_bytes) {
  if (length > longest_sweep) return std::nullopt;
  Sweep sweep{.writes_along = writes_along};
  for (const unsigned radix : radices_of(length))
    sweep.stages[sweep.stage_count++] = {radix, static_cast<unsigned>(length) / radix};
  if (sweep.stage_count == 0) return std::nullopt;

  const unsigned butterflies = sweep.stages[0].butterflies;
  const std::size_t widest = std::min<std::size_t>(tile_goal / (length * element_bytes), Sweep::most_threads);
  for (std::size_t width = std::bit_floor(widest); width * element_bytes >= sector; width /= 2) {
    sweep.width_bits = std::countr_zero(width);
    // So that the threads that read shared memory together are in different banks.
    const bool is_narrow = width * element_bytes < cache_line && butterflies % 2 == 0;
    sweep.pitch = butterflies * width + (writes_along ? 1 : is_narrow ? width : 0);
    if (sweep.shared_elements() * element_bytes <= shared_bytes) return sweep;
  }
  return std::nullopt;
}

/// Calls `visit(stage, rows, columns)` for each stage that has a table, in the tables' order.
void for_each_table(Sweeps& sweeps, const auto& visit) {
  for (Sweep& sweep : sweeps) {
    unsigned rest = sweep.length();
    for (auto& stage : std::span(sweep.stages).first(sweep.stage_count - 1))
      visit(stage, rest /= stage.radix, stage.radix);
  }
  auto& [down, across] = sweeps.both;
  if (sweeps.count > 1) visit(down.stages[down.stage_count - 1], across.length(), down.length());
}

}  // namespace

std::optional<Factors> Factors::of(std::int64_t length, std::int64_t stride, std::size_t element_bytes,
                                   std::size_t shared_bytes) {
  const bool are_lines_apart = stride * element_bytes < sector;
  // One sweep through narrower tiles is slower than two through wide ones.
  const std::optional<Sweep> whole =
      are_lines_apart ? std::nullopt : sweep_of(length, false, element_bytes, shared_bytes);
  if (whole && element_bytes << whole->width_bits >= 2 * sector) return Factors({{*whole}, 1}, element_bytes);

  // The fewest stages, where one costs as much as two, and then the most even sweeps.
  std::optional<Factors> best;
  std::pair<unsigned, std::int64_t> least_cost;
  for (std::int64_t rows = 2; rows <= longest_sweep && rows * rows <= length; ++rows) {
    if (length % rows != 0) continue;
    const std::optional<Sweep> down = sweep_of(rows, are_lines_apart, element_bytes, shared_bytes);
    const std::optional<Sweep> across = sweep_of(length / rows, false, element_bytes, shared_bytes);
    if (!down || !across) continue;
    const std::pair cost{std::max(down->stage_count, 2U) + std::max(across->stage_count, 2U), length / rows};
    if (best && cost >= least_cost) continue;
    best = Factors({{*down, *across}, 2}, element_bytes);
    least_cost = cost;
  }
  return best;
}

Twiddles Factors::twiddles(void* tables) const {
  Twiddles all{tables};
  auto* next = all.tables;
  Sweeps unplaced = sweeps_;
  for_each_table(unplaced, [&](const Sweep::Stage&, unsigned rows, unsigned columns) { *next++ = {rows, columns}; });
  return all;
}

Sweeps Factors::sweeps(const Box& box, void* panel, const void* tables, int sign) const {
  Sweeps all = sweeps_;
  const auto* table = static_cast<const std::byte*>(tables);
  for_each_table(all, [&](Sweep::Stage& stage, unsigned rows, unsigned columns) {
    stage.twiddles = table;
    table += element_bytes_ * rows * columns;
  });

  auto& [down, across] = all.both;
  const bool is_inverse = sign == TALLYMEM_FFT_INVERSE;
  const std::int64_t rows = down.length();
  const std::int64_t columns = needs_panel() ? across.length() : 1;
  down.from = {box.start, box.distance, box.stride, columns * box.stride, is_inverse};
  down.middles = columns;
  if (needs_panel()) {
    // The panel has the matrix transposed, so that the second sweep too finds neighbouring lines side by side.
    const std::int64_t distance = rows * columns * box.columns;
    down.to = {panel, distance, rows * box.columns, box.columns};
    across.from = {panel, distance, box.columns, rows * box.columns};
    across.to = {box.start, box.distance, box.stride, rows * box.stride, is_inverse};
    across.middles = rows;
  } else {
    down.to = down.from;
  }
  for (Sweep& sweep : all) {
    sweep.columns = box.columns;
    sweep.lines = box.outers * sweep.middles * box.columns;
  }
  return all;
}

}  // namespace tallymem::library
