// Five ways for a loop of matrix products on a CPU to take ever more memory. They look much alike from outside, and
// each has its own cure. It needs Intel's DPC++ and oneMKL: scripts/sycl-suite installs them and builds it.
//   ./gemm_loop STORY [CALLS] [--give-back]
//     STORY: no-wait, wait, kept, own-kernel or usm
//     --give-back: finish by trying mkl_free_buffers and malloc_trim, and print what each gave back
#include <err.h>
#include <malloc.h>
#include <mkl_service.h>
#include <unistd.h>

#include <oneapi/mkl/blas.hpp>
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string_view>
#include <vector>

namespace {

// Each product is side x side, which takes 16 MiB. The factors are all ones, so each of its cells equals `inner`.
constexpr size_t side = 2048;
constexpr size_t inner = 256;
constexpr size_t cells = side * side;
constexpr auto plain = oneapi::mkl::transpose::nontrans;

using Matrix = sycl::buffer<float>;
using oneapi::mkl::blas::row_major::gemm;

long resident_bytes() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

void show_progress(int call) {
  if (call == 1 || call % 10 == 0) std::printf("call %d: %ld MiB resident\n", call, resident_bytes() >> 20);
}

Matrix ones() {
  Matrix matrix(side * inner);
  std::ranges::fill(sycl::host_accessor(matrix), 1.0f);
  return matrix;
}

void check(const float* product) {
  if (std::count(product, product + cells, float{inner}) != cells) errx(1, "the product is wrong");
}

void check(Matrix& product) { check(sycl::host_accessor(product, sycl::read_only).get_pointer()); }

// The destructor of a buffer with no host pointer does not wait: its memory stays until the queue has got to it.
void never_wait(sycl::queue& queue, int calls) {
  Matrix a = ones(), b = ones();
  for (int call = 1; call <= calls; ++call) {
    Matrix c(cells);  // site no-wait
    gemm(queue, plain, plain, side, side, inner, 1.0f, a, inner, b, side, 0.0f, c, side);
    show_progress(call);
    if (call == calls) check(c);
  }
}

// Every product is freed, but the C library keeps the pages.
void wait_each_time(sycl::queue& queue, int calls) {
  Matrix a = ones(), b = ones();
  for (int call = 1; call <= calls; ++call) {
    Matrix c(cells);  // site wait
    gemm(queue, plain, plain, side, side, inner, 1.0f, a, inner, b, side, 0.0f, c, side);
    queue.wait();
    check(c);
    show_progress(call);
  }
}

void keep_products(sycl::queue& queue, int calls) {
  Matrix a = ones(), b = ones();
  std::vector<Matrix> products;
  for (int call = 1; call <= calls; ++call) {
    Matrix& c = products.emplace_back(cells);  // site kept
    gemm(queue, plain, plain, side, side, inner, 1.0f, a, inner, b, side, 0.0f, c, side);
    queue.wait();
    show_progress(call);
  }
  for (Matrix& product : products) check(product);
}

// The control: never_wait without MKL.
void use_own_kernel(sycl::queue& queue, int calls) {
  Matrix a = ones(), b = ones();
  for (int call = 1; call <= calls; ++call) {
    Matrix c(cells);  // site own-kernel
    const auto multiply = [&](sycl::handler& handler) {
      const sycl::accessor left(a, handler, sycl::read_only), right(b, handler, sycl::read_only);
      const sycl::accessor product(c, handler, sycl::write_only, sycl::no_init);
      handler.parallel_for(sycl::range(side, side), [=](sycl::id<2> at) {
        float sum = 0;
        for (size_t k = 0; k < inner; ++k) sum += left[at[0] * inner + k] * right[k * side + at[1]];
        product[at[0] * side + at[1]] = sum;
      });
    };
    queue.submit(multiply);
    show_progress(call);
    if (call == calls) check(c);
  }
}

// Unlike a buffer, unified shared memory needs a sycl::free.
void forget_to_free(sycl::queue& queue, int calls) {
  float* a = sycl::malloc_shared<float>(side * inner, queue);
  float* b = sycl::malloc_shared<float>(inner * side, queue);
  std::fill_n(a, side * inner, 1.0f);
  std::fill_n(b, inner * side, 1.0f);
  for (int call = 1; call <= calls; ++call) {
    float* c = sycl::malloc_shared<float>(cells, queue);  // site usm
    gemm(queue, plain, plain, side, side, inner, 1.0f, a, inner, b, side, 0.0f, c, side).wait();
    check(c);
    show_progress(call);
  }
  sycl::free(a, queue);
  sycl::free(b, queue);
}

// The pause lets the runtime's threads finish freeing, and lets a profiler see the state that is measured.
void give_back() {
  sleep(1);
  int buffers = 0;
  std::printf("mkl_mem_stat: %lld bytes\n", mkl_mem_stat(&buffers));
  const long at_first = resident_bytes();
  mkl_free_buffers();
  const long without_buffers = resident_bytes();
  malloc_trim(0);
  const long trimmed = resident_bytes();
  std::printf("mkl_free_buffers: %ld bytes\n", at_first - without_buffers);
  std::printf("malloc_trim: %ld bytes\n", without_buffers - trimmed);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, void (*)(sycl::queue&, int)> stories = {{"no-wait", never_wait},
                                                                           {"wait", wait_each_time},
                                                                           {"kept", keep_products},
                                                                           {"own-kernel", use_own_kernel},
                                                                           {"usm", forget_to_free}};
  std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const bool gives_back = std::erase(arguments, "--give-back") != 0;
  const int calls = arguments.size() > 1 ? static_cast<int>(std::strtol(arguments[1].data(), nullptr, 10)) : 30;
  if (arguments.empty() || arguments.size() > 2 || !stories.contains(arguments[0]) || calls < 1) {
    errx(2, "usage: gemm_loop no-wait|wait|kept|own-kernel|usm [CALLS] [--give-back]");
  }

  sycl::queue queue(sycl::cpu_selector_v);
  stories.at(arguments[0])(queue, calls);
  queue.wait();
  std::printf("done: %ld MiB resident\n", resident_bytes() >> 20);
  if (gives_back) give_back();
} catch (const std::exception& error) {
  errx(1, "%s", error.what());
}
