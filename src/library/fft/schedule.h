// Breaks a transform into passes that each fit a limit on the workspace. It only decides, and touches no device.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "library/fft/factors.h"
#include "library/fft/moves.h"
#include "library/fft/transform.h"

namespace tallymem::library {

/// One round of the array, a panel of lines at a time. Its panels are independent, and take turns on the lanes.
struct Pass {
  enum class Way {
    direct,    // cuFFT works where the lines lie. Here a line may be a whole plane or array
    gathered,  // they are copied to the workspace and back, and transformed there if there is a transform
    swept,     // the library's own kernels transform them: see Factors
    fold,      // one real row of 2 * lines.length: see Fold
  };

  Way way;
  std::optional<Transform> transform;  // of one line
  Lines lines;
  std::int64_t count;  // of lines in a block
  /// The pass is made on so many blocks, so many elements apart.
  std::int64_t blocks, block_stride;

  Factors factors;  // if it is swept
  std::int64_t per_panel = 1;
  int lanes = 1;
  /// The workspace has the sweeps' tables, and then the lanes. A lane has any panel, and then cuFFT's work area.
  std::size_t table_bytes = 0, panel_bytes = 0, lane_bytes = 0;

  /// What cuFFT does to a panel of so many lines.
  [[nodiscard]] std::optional<Transform> transform_of(std::int64_t panel_lines) const;
  /// The lines in a block's last panel.
  [[nodiscard]] std::int64_t last_panel() const { return (count - 1) % per_panel + 1; }
  /// A swept panel is some of a block's neighbouring lines, or several whole sets of them.
  [[nodiscard]] Box box_at(std::byte* block, std::int64_t first, std::int64_t panel_lines,
                           std::size_t element_bytes) const;
};

struct Schedule {
  std::vector<Pass> passes;
  std::size_t workspace = 0;
};

struct Machine {
  /// The work area that cuFFT needs, or none if it cannot make that plan.
  std::function<std::optional<std::size_t>(const Transform&)> work_bytes;
  std::size_t cache_bytes;
  std::size_t shared_bytes;  // that a tile may take
};

struct Scheduled {
  std::optional<Schedule> schedule;
  /// If there is none: the least limit that would give one, unless none would.
  std::optional<std::size_t> least_limit;
};

/// The first side's lines, after an exchange between ranks. They lie side by side.
struct DealtColumns {
  Transform lines;  // complex, and of one side
  Dealing dealing;
};

Scheduled make_schedule(const Transform& transform, std::size_t limit, const Machine& machine);
Scheduled make_schedule(const DealtColumns& columns, std::size_t limit, const Machine& machine);

}  // namespace tallymem::library
