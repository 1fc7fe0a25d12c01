// What all the kernels share. They are plain C++, thread by thread, so that the tests run their very code on the CPU.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define TALLYMEM_ON_DEVICE __device__ __forceinline__
#define TALLYMEM_ON_BOTH __host__ __device__ inline
#define TALLYMEM_UNROLLED _Pragma("unroll")
#else
#define TALLYMEM_ON_DEVICE inline
#define TALLYMEM_ON_BOTH inline
#define TALLYMEM_UNROLLED
#endif

namespace tallymem::library {

/// In a block of each kernel but the sweep.
inline constexpr unsigned plain_threads = 256;

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;
};

template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> operator+(Complex<Real> a, Complex<Real> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> operator-(Complex<Real> a, Complex<Real> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> operator*(Complex<Real> a, Complex<Real> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

#ifdef __CUDA_ARCH__
template <class Real>
using Pair = std::conditional_t<sizeof(Real) == 4, float2, double2>;
#endif

/// The array is passed over once, so it should not push the panel out of the cache.
template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> load_once(const Complex<Real>* from) {
#ifdef __CUDA_ARCH__
  const Pair<Real> value = __ldcs(reinterpret_cast<const Pair<Real>*>(from));
  return {value.x, value.y};
#else
  return *from;
#endif
}

template <class Real>
TALLYMEM_ON_DEVICE void store_once(Complex<Real>* to, Complex<Real> value) {
#ifdef __CUDA_ARCH__
  __stcs(reinterpret_cast<Pair<Real>*>(to), Pair<Real>{value.re, value.im});
#else
  *to = value;
#endif
}

/// From a table that no thread of this kernel writes.
template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> look_up(const Complex<Real>* from) {
#ifdef __CUDA_ARCH__
  const Pair<Real> value = __ldg(reinterpret_cast<const Pair<Real>*>(from));
  return {value.x, value.y};
#else
  return *from;
#endif
}

/// exp(sign * 2 pi i * part / whole), in double precision whatever the data's.
TALLYMEM_ON_DEVICE Complex<double> root_of_unity(std::int64_t part, std::int64_t whole, int sign) {
  // From -1 to 1, where a double is finest.
  const double half_turns =
      static_cast<double>(2 * (2 * part > whole ? part - whole : part) * sign) / static_cast<double>(whole);
  Complex<double> root{};
#ifdef __CUDA_ARCH__
  sincospi(half_turns, &root.im, &root.re);
#else
  root = {std::cos(M_PI * half_turns), std::sin(M_PI * half_turns)};
#endif
  return root;
}

template <class Real>
TALLYMEM_ON_DEVICE Complex<Real> rounded(Complex<double> value) {
  return {static_cast<Real>(value.re), static_cast<Real>(value.im)};
}

}  // namespace tallymem::library
