// Forward transforms of a few points, which unroll into one thread's registers.
#pragma once

#include <numbers>

#include "element.h"

namespace tallymem::library {

/// exp(-2 pi i k / Points) for each k, by the exponential's series, which a compiler can sum.
template <class Real, int Points>
struct Roots {
  consteval Roots() {
    for (int k = 0; k < Points; ++k) {
      const long double angle = -2 * std::numbers::pi_v<long double> * (2 * k > Points ? k - Points : k) / Points;
      long double sums[2]{};
      long double term = 1;
      for (int power = 0; power < 40; ++power) {
        sums[power % 2] += power % 4 < 2 ? term : -term;
        term *= angle / (power + 1);
      }
      at[k] = {static_cast<Real>(sums[0]), static_cast<Real>(sums[1])};
    }
  }

  Complex<Real> at[Points]{};
};

template <class Real, int Points>
inline constexpr Roots<Real, Points> roots_of{};

/// The size of the transforms that one of so many points starts with: all of them for a prime.
template <int Points>
inline constexpr int first_factor = Points % 4 == 0 && Points > 4 ? 4
                                    : Points % 2 == 0             ? 2
                                    : Points % 3 == 0             ? 3
                                    : Points % 5 == 0             ? 5
                                                                  : Points;

template <class Real, int Points>
TALLYMEM_ON_DEVICE void butterfly(Complex<Real> (&values)[Points]);

/// Outputs k and Points - k share their products, since their roots are conjugate.
template <class Real, int Points>
TALLYMEM_ON_DEVICE void odd_prime_butterfly(Complex<Real> (&values)[Points]) {
  constexpr Roots<Real, Points> roots = roots_of<Real, Points>;
  constexpr int half = Points / 2;
  const Complex<Real> first = values[0];
  Complex<Real> sums[half];
  Complex<Real> differences[half];
  TALLYMEM_UNROLLED
  for (int j = 0; j < half; ++j) {
    sums[j] = values[j + 1] + values[Points - 1 - j];
    differences[j] = values[j + 1] - values[Points - 1 - j];
    values[0] = values[0] + sums[j];
  }
  TALLYMEM_UNROLLED
  for (int k = 1; k <= half; ++k) {
    Complex<Real> even = first;
    Complex<Real> odd{};
    TALLYMEM_UNROLLED
    for (int j = 0; j < half; ++j) {
      const Complex<Real> root = roots.at[(j + 1) * k % Points];
      even = {even.re + root.re * sums[j].re, even.im + root.re * sums[j].im};
      odd = {odd.re - root.im * differences[j].im, odd.im + root.im * differences[j].re};
    }
    values[k] = even + odd;
    values[Points - k] = even - odd;
  }
}

template <class Real, int Points>
TALLYMEM_ON_DEVICE void composite_butterfly(Complex<Real> (&values)[Points]) {
  constexpr Roots<Real, Points> roots = roots_of<Real, Points>;
  constexpr int rows = first_factor<Points>;
  constexpr int columns = Points / rows;
  Complex<Real> matrix[rows][columns];
  TALLYMEM_UNROLLED
  for (int j = 0; j < columns; ++j) {
    Complex<Real> column[rows];
    TALLYMEM_UNROLLED
    for (int k = 0; k < rows; ++k) column[k] = values[k * columns + j];
    butterfly(column);
    TALLYMEM_UNROLLED
    for (int k = 0; k < rows; ++k) {
      const Complex<Real> value = column[k];
      matrix[k][j] = j * k == 0            ? value
                     : 4 * j * k == Points ? Complex<Real>{value.im, -value.re}
                                           : value * roots.at[j * k];
    }
  }
  TALLYMEM_UNROLLED
  for (int k = 0; k < rows; ++k) {
    butterfly(matrix[k]);
    TALLYMEM_UNROLLED
    for (int j = 0; j < columns; ++j) values[j * rows + k] = matrix[k][j];
  }
}

template <class Real, int Points>
TALLYMEM_ON_DEVICE void butterfly(Complex<Real> (&values)[Points]) {
  if constexpr (Points == 2) {
    const Complex<Real> first = values[0];
    values[0] = first + values[1];
    values[1] = first - values[1];
  } else if constexpr (first_factor<Points> == Points) {
    odd_prime_butterfly(values);
  } else {
    composite_butterfly(values);
  }
}

}  // namespace tallymem::library
