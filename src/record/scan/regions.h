// The parts of the address space that have any node, by which most words are known at once to be no pointers.
#pragma once

#include <emmintrin.h>

#include <array>

#include "record/scan/job.h"

namespace tallymem::record::scan {

class Regions {
 public:
  static constexpr std::uint64_t line_bytes = 64;

  void add(Span span);
  /// Call after the last `add`.
  void find_bands();

  [[nodiscard]] bool has(std::uint64_t address) const { return is_used_[address >> 32] && address >= lowest_; }
  [[nodiscard]] std::uint64_t lowest() const { return lowest_; }

  /// Two bits for each of the eight words from there on, which are clear only if it is no address that it has: neither
  /// below a tag nor, with `HasNumbers`, as the 30-bit digits of a Python int.
  template <bool HasNumbers>
  [[nodiscard]] unsigned sift(std::uint64_t where) const {
    const auto* floats = reinterpret_cast<const float*>(where);
    const auto upper_halves = [&](int at) {
      return _mm_castps_si128(_mm_shuffle_ps(_mm_loadu_ps(floats + at), _mm_loadu_ps(floats + at + 4), 0b11'01'11'01));
    };
    const __m128i first = upper_halves(0), second = upper_halves(8), untagged = _mm_set1_epi32(INT16_MAX);
    __m128i outside = are_outside(_mm_packs_epi32(first & untagged, second & untagged));
    if (HasNumbers) outside &= are_outside(_mm_packs_epi32(_mm_srli_epi32(first, 2), _mm_srli_epi32(second, 2)));
    return _mm_movemask_epi8(outside) ^ 0xffffU;
  }

 private:
  /// Regions that lie together, with the signed order of its numbers moved to begin at the first.
  struct Band {
    __m128i shift, last;
  };

  [[nodiscard]] __m128i are_outside(__m128i regions) const {
    const auto of = [&](const Band& band) { return _mm_cmpgt_epi16(_mm_add_epi16(regions, band.shift), band.last); };
    return of(bands_[0]) & of(bands_[1]) & of(bands_[2]);
  }

  /// For the program's break, the kernel's usual mappings, and a runtime's or a driver's own place.
  std::array<Band, 3> bands_{};
  std::uint64_t lowest_ = ~std::uint64_t{0};
  /// For each 4 GiB.
  std::array<bool, (trace::address_space_bytes >> 32)> is_used_{};
};

}  // namespace tallymem::record::scan
