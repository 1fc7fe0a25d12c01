// What is to be transformed: all that a caller asks for, or a part that one cuFFT plan does.
#pragma once

#include <tallymem/fft.h>

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string>

namespace tallymem::library {

/// Arrays that follow one another. Sizes are in complex elements, since padded real data takes as much room.
struct Transform {
  static constexpr int most_sides = 3;

  /// A caller's, checked.
  static Transform from(int rank, const std::int64_t* shape, std::int64_t batch, tallymem_fft_kind kind);

  [[nodiscard]] std::span<const std::int64_t> shape() const { return std::span(sides).first(rank); }
  [[nodiscard]] bool is_double() const { return kind >= TALLYMEM_FFT_Z2Z; }
  [[nodiscard]] tallymem_fft_kind complex_kind() const { return is_double() ? TALLYMEM_FFT_Z2Z : TALLYMEM_FFT_C2C; }
  [[nodiscard]] bool is_real() const { return kind != complex_kind(); }
  [[nodiscard]] bool ends_real() const { return kind == TALLYMEM_FFT_C2R || kind == TALLYMEM_FFT_Z2D; }
  [[nodiscard]] bool goes(int sign) const { return !is_real() || ends_real() == (sign == TALLYMEM_FFT_INVERSE); }
  [[nodiscard]] std::size_t element_bytes() const { return is_double() ? 16 : 8; }

  /// The elements along an axis: the last of a real kind has n / 2 + 1.
  [[nodiscard]] std::int64_t stored_side(int axis) const;
  /// Of one array.
  [[nodiscard]] std::int64_t elements() const;
  [[nodiscard]] std::size_t bytes() const { return batch * elements() * element_bytes(); }

  /// "512 x 512, C2C, batch 4"
  [[nodiscard]] std::string name() const;

  /// Of a caller's arguments.
  void require_sign(int sign) const;
  void require_aligned(const void* data) const;

  auto operator<=>(const Transform&) const = default;

  tallymem_fft_kind kind;
  int rank;
  std::array<std::int64_t, most_sides> sides;  // 0 beyond the rank
  std::int64_t batch;
};

}  // namespace tallymem::library
