#include "library/fft/schedule.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace tallymem::library {
namespace {

using Passes = std::vector<Pass>;

/// While one panel's last kernel drains, the other's fill the device. With cuFFT, more only crowd the cache.
constexpr int usual_lanes = 2;
/// Sweeps gain from more and smaller panels, which are sooner read again.
constexpr int most_lanes = 4;
/// Below this, a panel's kernels take less time than their launches, however small the cache.
constexpr std::size_t least_lane_goal = std::size_t{16} << 20;
/// No GPU transforms an array of this size within a multiprocessor, so cuFFT needs at least as much again for a line.
constexpr std::size_t never_on_chip = std::size_t{8} << 20;
/// A sweep counts its lines in 32 bits.
constexpr std::size_t most_lines_in_a_launch = std::size_t{1} << 30;
constexpr std::size_t alignment = 256;
constexpr std::size_t impossible = SIZE_MAX;

std::size_t aligned(std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

/// Whole tiles if there is room for one, and else whole sectors of memory.
std::int64_t rounded_lines(std::int64_t lines) { return lines - lines % (lines >= 32 ? 32 : lines >= 4 ? 4 : 1); }

/// The divisor that is nearest below the square root.
std::int64_t smaller_factor(std::int64_t side) {
  auto factor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(side)));
  while (side % factor != 0) --factor;
  return factor;
}

/// Sides of 1 change nothing, but for the last of a real kind.
Transform squeezed(const Transform& asked) {
  Transform kept{asked.kind, 0, {}, asked.batch};
  for (int axis = 0; axis < asked.rank; ++axis) {
    const bool is_needed = axis == asked.rank - 1 && (asked.is_real() || kept.rank == 0);
    if (asked.sides.at(axis) != 1 || is_needed) kept.sides.at(kept.rank++) = asked.sides.at(axis);
  }
  return kept;
}

/// Each `add_` appends the passes for its part, and returns whether they fit. If not, it may leave some behind.
class Planner {
 public:
  Planner(const Transform& whole, const Machine& machine) : whole_(whole), machine_(machine) {}

  /// Starts anew.
  void set_limit(std::size_t limit) {
    limit_ = limit;
    least_refused_ = impossible;
  }

  /// Leaves cuFFT as many of the last axes at once as fit.
  std::optional<Passes> plan() {
    for (int leading = 0; leading < whole_.rank; ++leading) {
      Passes passes;
      const bool fits = whole_.ends_real() ? add_leading(passes, leading) && add_trailing(passes, leading)
                                           : add_trailing(passes, leading) && add_leading(passes, leading);
      if (fits) return passes;
    }
    return std::nullopt;
  }

  std::optional<Passes> plan(const Dealing& dealing) {
    const std::int64_t length = whole_.sides[0];
    const Lines lines{length, whole_.batch, Step::dealt, {.unit = 1}, dealing};
    Passes passes;
    if (!add(passes, {Pass::Way::gathered, complex_line(length), lines, whole_.batch, 1, 0})) return std::nullopt;
    return passes;
  }

  /// No limit below this gives another outcome than the last.
  [[nodiscard]] std::size_t least_refused() const { return least_refused_; }

 private:
  [[nodiscard]] std::int64_t arrays_before(int axis) const {
    return std::accumulate(whole_.sides.begin(), whole_.sides.begin() + axis, whole_.batch, std::multiplies());
  }

  [[nodiscard]] Transform complex_line(std::int64_t length) const { return {whole_.complex_kind(), 1, {length}, 1}; }

  bool add_trailing(Passes& passes, int first_axis) {
    Transform part{whole_.kind, whole_.rank - first_axis, {}, 1};
    std::ranges::copy(whole_.shape().subspan(first_axis), part.sides.begin());
    const std::int64_t count = arrays_before(first_axis);
    const Pass direct{Pass::Way::direct, part, {part.elements(), 1}, count, 1, 0};
    if (add_at_once(passes, direct)) return true;
    if (part.rank == 1 && !part.is_real() && add_swept(passes, part.sides[0], 1, count)) return true;
    if (add(passes, direct)) return true;
    if (part.rank != 1) return false;
    const std::int64_t side = part.sides[0];
    if (!whole_.is_real()) return add_split(passes, side, 1, count, side);
    if (side % 2 != 0) return false;

    const std::int64_t half = side / 2;
    const Pass fold{Pass::Way::fold, std::nullopt, {half, 1}, 1, count, half + 1};
    if (whole_.ends_real()) passes.push_back(fold);
    if (!add(passes, along(half, 1, 1, count, half + 1)) && !add_split(passes, half, 1, count, half + 1)) return false;
    if (!whole_.ends_real()) passes.push_back(fold);
    return true;
  }

  bool add_leading(Passes& passes, int axes) {
    for (int axis = axes - 1; axis >= 0; --axis) {
      std::int64_t inner = 1;
      for (int later = axis + 1; later < whole_.rank; ++later) inner *= whole_.stored_side(later);
      const std::int64_t side = whole_.sides.at(axis);
      const std::int64_t outer = arrays_before(axis);
      if (!add_swept(passes, side, inner, outer) && !add(passes, along(side, inner, outer * inner, 1, 0)) &&
          !add_split(passes, side, inner, outer, side * inner))
        return false;
    }
    return true;
  }

  /// Complex transforms of lines, which are gathered unless they are contiguous.
  [[nodiscard]] Pass along(std::int64_t length, std::int64_t inner, std::int64_t count, std::int64_t blocks,
                           std::int64_t stride) const {
    const Pass::Way way = inner == 1 ? Pass::Way::direct : Pass::Way::gathered;
    return {way, complex_line(length), {length, inner}, count, blocks, stride};
  }

  /// See Step.
  bool add_split(Passes& passes, std::int64_t side, std::int64_t unit, std::int64_t blocks, std::int64_t stride) {
    const std::int64_t rows = smaller_factor(side);
    if (rows == 1) return false;
    const std::int64_t columns = side / rows;
    const Matrix matrix{rows, columns, unit, columns / std::gcd(rows, columns)};
    const Pass down = along(rows, columns * unit, columns * unit, blocks, stride);
    const Pass across = along(columns, unit, rows * unit, blocks, stride);
    const auto with = [&](Pass pass, Step step) {
      pass.way = Pass::Way::gathered;
      pass.lines.step = step;
      pass.lines.matrix = matrix;
      if (step != Step::twiddled) pass.transform.reset();
      return pass;
    };
    return add(passes, with(down, Step::twiddled)) && add(passes, across) &&
           (matrix.period == columns || add(passes, with(down, Step::rotate_columns))) &&
           add(passes, with(across, Step::shuffle_rows)) && add(passes, with(down, Step::shuffle_columns));
  }

  /// For `outer` sets of `inner` neighbouring lines.
  bool add_swept(Passes& passes, std::int64_t length, std::int64_t inner, std::int64_t outer) {
    const std::optional<Factors> factors = Factors::of(length, inner, whole_.element_bytes(), machine_.shared_bytes);
    if (!factors) return false;
    Pass pass{Pass::Way::swept, std::nullopt, {length, inner}, inner * outer, 1, 0, *factors};
    pass.table_bytes = aligned(factors->table_bytes());
    const std::size_t line_bytes = factors->needs_panel() ? length * whole_.element_bytes() : 0;
    if (!admits(pass.table_bytes + aligned(line_bytes))) return false;

    std::size_t most = most_lines_in_a_launch;
    if (line_bytes != 0) {
      const std::size_t room = limit_ - pass.table_bytes;
      // The panels should stay in the cache from one sweep to the next, beside what is passing through.
      const std::size_t goal = std::max(usual_lanes * least_lane_goal, machine_.cache_bytes * 4 / 5);
      // Where rows do not start on a sector, each edge of a panel costs another, so its panels are few and wide.
      const bool is_ragged = inner > 32 && inner * whole_.element_bytes() % sector != 0;
      const std::size_t wanted = room >= goal && !is_ragged ? most_lanes : usual_lanes;
      pass.lanes = static_cast<int>(std::min(wanted, room / aligned(line_bytes)));
      const std::size_t for_panels = std::min(goal - std::min(goal, pass.table_bytes), room);
      most = std::max(for_panels / pass.lanes / alignment * alignment / line_bytes, 1UL);
    }
    const auto lines = static_cast<std::int64_t>(most);
    if (lines >= inner) {
      pass.per_panel = std::min(lines / inner, outer) * inner;
    } else {
      pass.per_panel = rounded_lines(lines);
      pass.count = inner;
      pass.blocks = outer;
      pass.block_stride = length * inner;
    }
    if (pass.per_panel == pass.count) pass.lanes = 1;
    pass.lane_bytes = pass.panel_bytes = aligned(pass.per_panel * line_bytes);
    passes.push_back(pass);
    return true;
  }

  /// With one call of cuFFT for each block.
  bool add_at_once(Passes& passes, Pass pass) {
    if (pass.way != Pass::Way::direct || !admits(size_for(pass, pass.count))) return false;
    passes.push_back(pass);
    return true;
  }

  /// Chooses its panels and lanes.
  bool add(Passes& passes, Pass pass) {
    if (add_at_once(passes, pass)) return true;
    const std::size_t for_one = size_for(pass, 1);
    if (!admits(for_one)) return false;
    const bool can_overlap = pass.count * pass.blocks > 1 && aligned(for_one) <= limit_ / usual_lanes;
    const std::size_t room = can_overlap ? limit_ / usual_lanes / alignment * alignment : limit_;

    // What a lane touches should stay in the cache from one kernel to the next.
    const std::size_t goal = std::max(least_lane_goal, machine_.cache_bytes / usual_lanes);
    const std::size_t line_bytes = pass.lines.length * whole_.element_bytes();
    const std::size_t per_line = (pass.way == Pass::Way::gathered ? line_bytes : 0) + work_for(pass, 1);
    const std::size_t lines = std::min(goal / (line_bytes + work_for(pass, 1)), room / std::max(per_line, 1UL));
    std::int64_t per_panel = std::min(pass.count, rounded_lines(std::max(static_cast<std::int64_t>(lines), 1L)));
    // cuFFT's need is only roughly in proportion to the batch.
    while (size_for(pass, per_panel) > room) per_panel = rounded_lines(per_panel - 1 - per_panel / 8);
    if (can_overlap && (pass.blocks > 1 || per_panel < pass.count)) pass.lanes = usual_lanes;
    passes.push_back(pass);
    return true;
  }

  bool admits(std::size_t bytes) {
    if (bytes <= limit_ && bytes != impossible) return true;
    least_refused_ = std::min(least_refused_, bytes);
    return false;
  }

  /// Gives the pass panels of so many lines, and returns a lane's bytes.
  std::size_t size_for(Pass& pass, std::int64_t per_panel) {
    pass.per_panel = per_panel;
    const std::size_t work = std::max(work_for(pass, per_panel), work_for(pass, pass.last_panel()));
    if (work == impossible) return impossible;
    const bool gathers = pass.way == Pass::Way::gathered;
    pass.panel_bytes = gathers ? aligned(per_panel * pass.lines.length * whole_.element_bytes()) : 0;
    return pass.lane_bytes = pass.panel_bytes + work;
  }

  /// If that is above the limit, it may be only a lower bound: to be asked about a long line, cuFFT plans it, which
  /// can take seconds and several times the line's memory.
  std::size_t work_for(const Pass& pass, std::int64_t lines) {
    const std::optional<Transform> transform = pass.transform_of(lines);
    if (!transform) return 0;
    const std::size_t longest =
        (std::ranges::max(transform->sides) / (transform->is_real() ? 2 : 1)) * whole_.element_bytes();
    if (longest >= never_on_chip && longest > limit_) return longest;
    const auto [entry, is_new] = known_.try_emplace(*transform);
    if (is_new) entry->second = machine_.work_bytes(*transform).value_or(impossible);
    return entry->second;
  }

  const Transform whole_;
  const Machine& machine_;
  std::size_t limit_ = 0;
  std::size_t least_refused_ = impossible;
  std::map<Transform, std::size_t> known_;
};

Scheduled schedule_by(Planner planner, std::size_t limit, const auto&... what) {
  planner.set_limit(limit);
  if (std::optional<Passes> passes = planner.plan(what...)) {
    Schedule schedule{std::move(*passes)};
    for (Pass& pass : schedule.passes) {
      if (pass.lanes > 1) pass.lane_bytes = aligned(pass.lane_bytes);
      schedule.workspace = std::max(schedule.workspace, pass.table_bytes + pass.lanes * pass.lane_bytes);
    }
    return {std::move(schedule), std::nullopt};
  }
  while ((limit = planner.least_refused()) != impossible) {
    planner.set_limit(limit);
    if (planner.plan(what...)) return {std::nullopt, limit};
  }
  return {};
}

}  // namespace

std::optional<Transform> Pass::transform_of(std::int64_t panel_lines) const {
  std::optional<Transform> batched = transform;
  if (batched) batched->batch = panel_lines;
  return batched;
}

Box Pass::box_at(std::byte* block, std::int64_t first, std::int64_t panel_lines, std::size_t element_bytes) const {
  const std::int64_t distance = lines.length * lines.inner;
  const std::int64_t columns = std::min(panel_lines, lines.inner);
  return {block + (first / lines.inner * distance + first % lines.inner) * element_bytes, panel_lines / columns,
          columns, distance, lines.inner};
}

Scheduled make_schedule(const Transform& transform, std::size_t limit, const Machine& machine) {
  return schedule_by(Planner(squeezed(transform), machine), limit);
}

Scheduled make_schedule(const DealtColumns& columns, std::size_t limit, const Machine& machine) {
  return schedule_by(Planner(columns.lines, machine), limit, columns.dealing);
}

}  // namespace tallymem::library
