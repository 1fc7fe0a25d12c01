// The cure for gemm_loop.cpp: the products' buffers are made once and used in turn, and each is read before it is used
// again, so the queue never holds more calls than there are buffers. scripts/sycl-suite builds it.
//   ./gemm_loop_cured [CALLS]
#include <err.h>
#include <unistd.h>

#include <oneapi/mkl/blas.hpp>
#include <sycl/sycl.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace {

// Each product is side x side, which takes 16 MiB. The factors are all ones, and the number of the call scales it.
constexpr size_t side = 2048;
constexpr size_t inner = 256;
constexpr size_t cells = side * side;
constexpr auto plain = oneapi::mkl::transpose::nontrans;
constexpr int in_flight = 2;  // one product is read while the next is computed

using Matrix = sycl::buffer<float>;
using oneapi::mkl::blas::row_major::gemm;

long resident_mib() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize() >> 20;
}

Matrix ones() {
  Matrix matrix(side * inner);
  std::ranges::fill(sycl::host_accessor(matrix), 1.0f);
  return matrix;
}

// Waits for the call that writes this product, and for no other.
void check(Matrix& product, int call) {
  const auto expected = static_cast<float>(call * inner);
  const sycl::host_accessor values(product, sycl::read_only);
  if (std::count(values.begin(), values.end(), expected) != cells) errx(1, "the product is wrong");
}

}  // namespace

int main(int argc, char** argv) try {
  const int calls = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 30;
  if (argc > 2 || calls < 1) errx(2, "usage: gemm_loop_cured [CALLS]");

  sycl::queue queue(sycl::cpu_selector_v);
  Matrix a = ones(), b = ones();
  std::array<Matrix, in_flight> products = {Matrix(cells), Matrix(cells)};
  for (int call = 1; call <= calls; ++call) {
    Matrix& c = products[call % in_flight];
    if (call > in_flight) check(c, call - in_flight);
    gemm(queue, plain, plain, side, side, inner, static_cast<float>(call), a, inner, b, side, 0.0f, c, side);
    if (call == 10 || call % 100 == 0) std::printf("call %d: %ld MiB resident\n", call, resident_mib());
  }
  for (int call = std::max(1, calls - in_flight + 1); call <= calls; ++call) check(products[call % in_flight], call);
  std::printf("done: %ld MiB resident\n", resident_mib());
} catch (const std::exception& error) {
  errx(1, "%s", error.what());
}
