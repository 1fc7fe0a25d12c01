// The error against FFTW in long double, beside that of plain cuFFT. ROUNDS and SEED in the environment change the
// sweep.
#include <cuda_runtime.h>
#include <cufftXt.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "library/fft/cufft_calls.h"
#include "library/reference.h"

namespace {

using reference::Case;
using Calls = tallymem::library::CufftCalls;

static_assert(Calls::types == std::array<int, 6>{CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D});
static_assert(Calls::alloc_failed == CUFFT_ALLOC_FAILED && Calls::internal_error == CUFFT_INTERNAL_ERROR &&
              Calls::setup_failed == CUFFT_SETUP_FAILED);

template <class T>
using AsDeclared = std::conditional_t<std::is_enum_v<T>, int, T>;
template <class Result, class... Arguments>
auto as_declared(Result (*)(Arguments...)) -> AsDeclared<Result> (*)(AsDeclared<Arguments>...);
#define SAME(name) static_assert(std::is_same_v<decltype(Calls::name), decltype(as_declared(name))>)
SAME(cufftCreate);
SAME(cufftDestroy);
SAME(cufftSetAutoAllocation);
SAME(cufftGetSizeMany64);
SAME(cufftMakePlanMany64);
SAME(cufftSetStream);
SAME(cufftSetWorkArea);
SAME(cufftXtExec);

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoi(value) : otherwise;
}

struct Tally {
  int runs = 0;
  int in_parts = 0;
  double worst = 0;
};

/// Returns the work area that it took.
std::size_t run_cufft(const Case& each, void* data) {
  std::vector<long long> sides(each.shape.begin(), each.shape.end());
  cufftHandle plan = 0;
  std::size_t work = 0;
  const auto type = static_cast<cufftType>(Calls::types.at(static_cast<int>(each.kind)));
  EXPECT_EQ(cufftCreate(&plan), 0);
  EXPECT_EQ(cufftMakePlanMany64(plan, static_cast<int>(sides.size()), sides.data(), nullptr, 1, 0, nullptr, 1, 0, type,
                                each.batch, &work),
            0);
  EXPECT_EQ(cufftXtExec(plan, data, data, each.sign()), 0);
  EXPECT_EQ(cudaDeviceSynchronize(), 0);
  cufftDestroy(plan);
  return work;
}

/// The limits to try, from the least that will do and cuFFT's own workspace.
using Limits = std::function<std::vector<std::size_t>(std::size_t least, std::size_t plain)>;

template <class Real>
void compare_in(const Case& each, const Limits& limits, std::mt19937& random, Tally& tally) {
  SCOPED_TRACE(each.name());
  const std::vector<Real> input = reference::input_for<Real>(each, random);
  const reference::Values right = reference::transformed(each, {input.begin(), input.end()});
  tallymem::buffer<Real> data(input.size(), tallymem::stream());
  data.copy_from(input);
  const std::size_t plain_work = run_cufft(each, data.data().get());
  const double cuffts = reference::error_of(each, data.to_host(), right);
  ASSERT_LT(cuffts, 50 * std::numeric_limits<Real>::epsilon());

  const std::size_t least = reference::least_limit(each);
  ASSERT_LE(least, plain_work);
  for (const std::size_t limit : limits(least, plain_work)) {
    // So that a sanitizer's report, which comes in between, can be told to its case.
    std::cout << each.name() << " within " << limit << '\n' << std::flush;
    const tallymem::fft plan(each.shape, each.kind, {limit, each.batch});
    EXPECT_LE(plan.workspace_bytes(), limit);
    data.copy_from(input);
    reference::run(each, plan, data);
    const double ours = reference::error_of(each, data.to_host(), right);
    EXPECT_LE(ours, 2 * cuffts) << "within " << limit << " of " << plain_work;
    tally = {tally.runs + 1, tally.in_parts + (limit < plain_work),
             std::max(tally.worst, ours == 0 ? 0 : ours / cuffts)};
  }
}

void compare(const Case& each, const Limits& limits, std::mt19937& random, Tally& tally) {
  (each.is_double() ? compare_in<double> : compare_in<float>)(each, limits, random, tally);
}

TEST(Accuracy, IsWithinTwiceCuFftsErrorOverASweep) {
  std::mt19937 random(setting("SEED", 1));
  const Limits limits = [&](std::size_t least, std::size_t plain) {
    return std::vector{least, least + random() % (plain - least + 1), tallymem::unlimited};
  };
  const std::vector<std::int64_t> sides{1,     2,     3,     5,     7,     16,    17,     33,
                                        64,    105,   131,   257,   1000,  1009,  2018,   4099,
                                        10000, 16637, 30011, 32768, 36000, 59049, 100000, 262144};
  Tally tally;
  for (int round = setting("ROUNDS", 200); round > 0; --round) {
    // Short sides seldom need a workspace, so every other case has a long one.
    Case each;
    do each = reference::random_case(random, sides, 600'000);
    while (round % 2 == 0 && std::ranges::max(each.shape) < 16637);
    compare(each, limits, random, tally);
  }
  if (std::getenv("ROUNDS") == nullptr) {
    using enum tallymem::fft_kind;
    for (const Case& each : {Case{{36000, 150}, c2c}, Case{{100, 36000}, z2z}, Case{{27783, 101}, r2c},
                             Case{{15015, 200}, z2z}, Case{{1 << 22}, c2c}, Case{{3'000'000}, c2r},
                             Case{{2053, 1031}, r2c}, Case{{2'000'000}, d2z}, Case{{131, 137, 139}, z2z}})
      compare(each, limits, random, tally);
  }
  std::printf("%d runs, %d of them below cuFFT's workspace: at worst %.2f times its error\n", tally.runs,
              tally.in_parts, tally.worst);
  EXPECT_GT(tally.in_parts, tally.runs / 5);
  tallymem::device(0).release_idle();
}

// Each kernel of one rank, with narrow tiles and wide, and sweeps of 1 to 3 stages, in few enough launches for
// racecheck.
TEST(Accuracy, HoldsInEachKernel) {
  using enum tallymem::fft_kind;
  std::mt19937 random(setting("SEED", 1));
  Tally tally;
  const Limits a_fifth = [](std::size_t least, std::size_t plain) { return std::vector{std::max(least, plain / 5)}; };
  for (const Case& each : {Case{{100000}, r2c}, Case{{100000}, z2d}, Case{{36000, 3}, c2c}, Case{{36000, 3}, z2z},
                           Case{{2, 23, 1009}, d2z}, Case{{23, 16637}, r2c}, Case{{36000, 20}, c2c},
                           Case{{20, 36000}, z2z, 1, 1}, Case{{343, 1009}, d2z}})
    compare(each, a_fifth, random, tally);
  compare({{16637}, z2z}, [](std::size_t least, std::size_t) { return std::vector{least}; }, random, tally);
  EXPECT_EQ(tally.in_parts, tally.runs);
  tallymem::device(0).release_idle();
}

}  // namespace
