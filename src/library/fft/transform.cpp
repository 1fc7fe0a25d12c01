#include "library/fft/transform.h"

#include <algorithm>

#include "library/failure.h"

namespace tallymem::library {
namespace {

constexpr std::size_t most_data_bytes = std::size_t{1} << 44;

}  // namespace

Transform Transform::from(int rank, const std::int64_t* shape, std::int64_t batch, tallymem_fft_kind kind) {
  require(rank >= 1 && rank <= most_sides, "a transform's rank must be 1, 2 or 3, and this is ", rank);
  require(shape != nullptr, "the shape is null");
  require(static_cast<unsigned>(kind) <= TALLYMEM_FFT_Z2D, static_cast<int>(kind), " is not a tallymem_fft_kind");
  require(batch >= 1, "the batch must be at least 1, and is ", batch);
  Transform asked{kind, rank, {}, batch};
  std::copy_n(shape, rank, asked.sides.begin());
  std::size_t bytes = 0;
  bool overflows = __builtin_mul_overflow(batch, asked.element_bytes(), &bytes);
  for (int axis = 0; axis < rank; ++axis) {
    require(shape[axis] >= 1, "each side of the shape must be at least 1, and side ", axis, " is ", shape[axis]);
    overflows |= __builtin_mul_overflow(bytes, asked.stored_side(axis), &bytes);
  }
  if (overflows || bytes > most_data_bytes)
    require(false, "the size of ", asked.name(), " overflows the limit of ", Size{most_data_bytes});
  return asked;
}

std::int64_t Transform::stored_side(int axis) const {
  return is_real() && axis == rank - 1 ? sides.at(axis) / 2 + 1 : sides.at(axis);
}

std::int64_t Transform::elements() const {
  std::int64_t product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= stored_side(axis);
  return product;
}

void Transform::require_sign(int sign) const {
  require(sign == TALLYMEM_FFT_FORWARD || sign == TALLYMEM_FFT_INVERSE,
          "the sign must be -1 (forward) or 1 (inverse), and is ", sign);
  if (!goes(sign))
    require(false, "a plan for ", name(),
            ends_real() ? " is only inverse, not forward" : " is only forward, not inverse");
}

void Transform::require_aligned(const void* data) const {
  require(reinterpret_cast<std::uintptr_t>(data) % element_bytes() == 0, "the data at ", Address{data},
          " must be aligned like a complex element, to ", element_bytes(), " bytes");
}

std::string Transform::name() const {
  constexpr std::array kinds{"C2C", "R2C", "C2R", "Z2Z", "D2Z", "Z2D"};
  std::string words;
  for (const std::int64_t side : shape()) words += text(words.empty() ? "" : " x ", side);
  return text(words, ", ", kinds.at(kind), batch == 1 ? "" : text(", batch ", batch));
}

}  // namespace tallymem::library
