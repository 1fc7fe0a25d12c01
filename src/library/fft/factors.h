// How a side becomes one or two sweeps. It only decides, and touches no device.
#pragma once

#include <optional>

#include "library/fft/sweep.h"

namespace tallymem::library {

/// Memory is read and written in pieces of so many bytes.
inline constexpr std::size_t sector = 32;

/// Lines of one length. Element j of line (outer, column) is at outer * `distance` + j * `stride` + column.
struct Box {
  void* start;
  std::int64_t outers, columns;
  std::int64_t distance, stride;
};

/// One or two, with no allocation, which could fail in the middle of a transform.
struct Sweeps {
  [[nodiscard]] Sweep* begin() { return both; }
  [[nodiscard]] Sweep* end() { return both + count; }

  Sweep both[2];
  int count;
};

/// A short side is transformed where it lies, in one sweep. A longer one is taken as a matrix: one sweep transforms
/// its columns and twiddles them on the way to a panel, and another transforms its rows on the way back.
class Factors {
 public:
  Factors() = default;

  /// None if the side has a prime factor that no butterfly has, or is too long for two tiles of `shared_bytes`.
  static std::optional<Factors> of(std::int64_t length, std::int64_t stride, std::size_t element_bytes,
                                   std::size_t shared_bytes);

  [[nodiscard]] bool needs_panel() const { return sweeps_.count > 1; }

  /// What the sweeps need to find at `tables`.
  [[nodiscard]] Twiddles twiddles(void* tables) const;
  [[nodiscard]] std::size_t table_bytes() const { return twiddles(nullptr).entries() * element_bytes_; }

  /// The panel has room for the box's lines.
  [[nodiscard]] Sweeps sweeps(const Box& box, void* panel, const void* tables, int sign) const;

 private:
  Factors(const Sweeps& sweeps, std::size_t element_bytes) : sweeps_(sweeps), element_bytes_(element_bytes) {}

  Sweeps sweeps_{};  // with their stages and tiles, and no lines
  std::size_t element_bytes_ = 0;
};

}  // namespace tallymem::library
