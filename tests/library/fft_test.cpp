#include <limits>

#include "fixture.h"
#include "reference.h"

namespace {

using Fft = Library;
using reference::Case;

template <class Real>
void expect_right_in(const Case& each, std::mt19937& random) {
  const std::vector<Real> input = reference::input_for<Real>(each, random);
  const reference::Values right = reference::transformed(each, {input.begin(), input.end()});
  buffer<Real> data(input.size(), stream());
  const std::size_t least = reference::least_limit(each);
  const std::size_t between = least + random() % (data.size_bytes() + 1);
  for (const std::size_t limit : {least, 3 * least, between, tallymem::unlimited}) {
    const fft plan(each.shape, each.kind, {limit, each.batch});
    EXPECT_LE(plan.workspace_bytes(), limit);
    data.copy_from(input);
    reference::run(each, plan, data);
    EXPECT_LT(reference::error_of(each, data.to_host(), right), 4 * std::numeric_limits<Real>::epsilon())
        << each.name() << " within " << limit;
  }
  if (least != 0) {
    EXPECT_THROW(fft(each.shape, each.kind, {least - 1, each.batch}), tallymem::error) << each.name();
  }
}

void expect_right(const Case& each, std::mt19937& random) {
  each.is_double() ? expect_right_in<double>(each, random) : expect_right_in<float>(each, random);
}

TEST_F(Fft, AgreesWithFftwOverASweepOfShapesKindsAndLimits) {
  std::mt19937 random(7);
  const std::vector<std::int64_t> sides{1, 2, 3, 5, 8, 16, 17, 18, 31, 32, 33, 34, 45, 64, 77, 97, 100, 256, 331, 1050};
  for (int round = 0; round < 250; ++round) expect_right(reference::random_case(random, sides, 6000), random);
}

TEST_F(Fft, SplitsASideThatIsTooLongWhateverItsFactorsShare) {
  std::mt19937 random(8);
  for (const std::int64_t side : {64 * 64, 32 * 64, 35 * 36, 36 * 42, 2 * 1009, 4 * 9 * 49}) {
    for (const fft_kind kind : {fft_kind::c2c, fft_kind::d2z, fft_kind::c2r}) {
      expect_right({{side}, kind, 2}, random);
      expect_right({{side, 3}, kind}, random);
    }
  }
}

/// With a limit just below the stand-in's work area.
template <class Real>
void expect_right_with_no_cufft(const Case& each, std::mt19937& random) {
  device::current().release_idle();
  const std::vector<Real> input = reference::input_for<Real>(each, random);
  buffer<Real> data(input.size(), stream());
  data.copy_from(input);
  reference::run(each, fft(each.shape, each.kind, {data.size_bytes() - 1, each.batch}), data);
  EXPECT_LT(reference::error_of(each, data.to_host(), reference::transformed(each, {input.begin(), input.end()})),
            2 * std::numeric_limits<Real>::epsilon())
      << each.name();
  EXPECT_EQ(device::current().usage().cached_bytes, 0U) << each.name();
}

TEST_F(Fft, SweepsWithEachRadixAlongRowsAndDownColumns) {
  std::mt19937 random(9);
  for (const std::int64_t radix : {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 20}) {
    const int sign = radix % 2 == 0 ? -1 : 1;
    for (const std::int64_t side : {13 * radix, radix * radix, 7 * radix * radix, radix * 11 * 13}) {
      expect_right_with_no_cufft<float>({{side, 21}, fft_kind::c2c, 1, sign}, random);
      if (side > 16) expect_right_with_no_cufft<float>({{side}, fft_kind::c2c, 7, -sign}, random);
    }
    expect_right_with_no_cufft<double>({{radix * radix, 21}, fft_kind::z2z, 1, -sign}, random);
  }
  expect_right_with_no_cufft<double>({{std::int64_t{343} * 343}, fft_kind::z2z, 3}, random);
}

TEST_F(Fft, SweepsGiveTheSameOnFourLanesOnTwoAndOnOneThatTakesTheirRoom) {
  const std::vector<std::int64_t> shape{16384, 336};
  const fft on_four(shape, fft_kind::c2c, {41 * MiB});
  const fft on_two(shape, fft_kind::c2c, {3 * MiB});
  std::vector<float> input(on_four.data_bytes() / sizeof(float));
  for (std::size_t at = 0; at < input.size(); ++at) input[at] = static_cast<float>(at * at % 1009);
  // The second stream finds a plan's lanes busy with the first one's work.
  buffer<float> arrays[] = {array_for(on_four, stream()), array_for(on_two, stream()), array_for(on_two, stream())};
  for (buffer<float>& array : arrays) array.copy_from(input);
  on_four.forward(arrays[0]);
  on_two.forward(arrays[1]);
  on_two.forward(arrays[2]);
  const std::vector<float> result = arrays[1].to_host();
  EXPECT_TRUE(arrays[0].to_host() == result);
  EXPECT_TRUE(arrays[2].to_host() == result);
}

TEST_F(Fft, ALongSideNeedsLittleMoreThanItsRoot) {
  for (const fft_kind kind : {fft_kind::c2c, fft_kind::r2c})
    EXPECT_LE(reference::least_limit({{std::int64_t{1} << 32}, kind}), 1U * MiB);
}

TEST_F(Fft, IsPlainCuFftWhenThatFits) {
  const std::size_t array_bytes = std::size_t{100} * 60 * 8;
  EXPECT_EQ(fft({100, 60}, fft_kind::c2c, {array_bytes}).workspace_bytes(), array_bytes);
  EXPECT_EQ(first.usage().cached_bytes, 512U << 10);  // the tables of one cuFFT plan
  EXPECT_LT(fft({100, 60}, fft_kind::c2c, {array_bytes - 1}).workspace_bytes(), array_bytes);
}

TEST_F(Fft, TakesNoMoreOfALargeLimitThanTheCacheRewards) {
  EXPECT_LE(fft({50000, 50000}, fft_kind::c2c, {4 * tallymem::GiB}).workspace_bytes(), 40U * MiB);
  EXPECT_LE(fft({16384, 16384}, fft_kind::c2c).workspace_bytes(), 40U * MiB);  // with the tables
}

TEST_F(Fft, ALimitThatIsTooSmallNamesTheLeast) {
  EXPECT_ERROR(TALLYMEM_WORKSPACE_TOO_SMALL,
               "the least workspace limit for 1009, Z2Z is 64576 bytes (63.1 KiB), and the one given is 1000 B",
               fft({1009}, fft_kind::z2z, {1000}));
}

TEST_F(Fft, BadShapesAreNamed) {
  const auto make = [](const std::vector<std::int64_t>& shape, std::int64_t batch = 1, int kind = 0) {
    return fft(shape, static_cast<fft_kind>(kind), {.batch = batch});
  };
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "1, 2 or 3, and this is 0", make({}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "1, 2 or 3, and this is 4", make({2, 2, 2, 2}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "side 1 is 0", make({4, 0}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "side 0 is -4", make({-4, -4}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "batch must be at least 1", make({4}, 0));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "6 is not a tallymem_fft_kind", make({4}, 1, 6));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "overflows", make({1L << 32, 1L << 32}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "overflows", make({INT64_MAX}, 1, 1));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "overflows the limit of 16 TiB", make({1 << 21}, 1 << 21));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "cuFFT does not accept a side of 4 x 1000003", make({4, 1'000'003}));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "no GPU 7", fft({4}, fft_kind::c2c, {.device = device(7)}));
}

TEST_F(Fft, BadArgumentsAreNamedAndLeaveTheDataUntouched) {
  const std::int64_t shape[] = {40, 36};
  tallymem_fft* plan = nullptr;
  ASSERT_EQ(tallymem_fft_create(&plan, 2, shape, TALLYMEM_FFT_R2C, 4096), 0);
  const std::vector<float> before(std::size_t{40} * 38 + 2, 1.5F);
  buffer<float> data(before.size(), stream());
  buffer<float> elsewhere(before.size(), stream(second));
  data.copy_from(before);
  float* const start = data.data().get();
  void* pinned = nullptr;
  cuMemAllocHost(&pinned, data.size_bytes());
  std::vector<float> host = before;

  const auto execute = [&](void* pointer, int sign = -1, void* on = nullptr) {
    tallymem::detail::check(tallymem_fft_execute(plan, pointer, sign, on));
  };
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "the data is null", execute(nullptr));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "it is host memory", execute(host.data()));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "pinned host memory", execute(pinned));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "is on GPU 1, and must be on GPU 0", execute(elsewhere.data().get()));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "must have 6080 bytes, and its allocation ends after 6072",
               execute(start + 4));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "aligned", execute(start + 1));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "and is 0", execute(start, 0));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "R2C is only forward", execute(start, 1));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "stream is on GPU 1", execute(start, -1, elsewhere.stream().native()));
  EXPECT_ERROR(TALLYMEM_INVALID_ARGUMENT, "padded", fft({40, 36}, fft_kind::r2c).forward(data));
  first.release_idle();
  first.set_budget(first.usage().held);
  EXPECT_ERROR(TALLYMEM_OUT_OF_MEMORY, "for a work area (FFT plan 40 x 36, R2C)", execute(start));
  cuCtxSynchronize();
  EXPECT_EQ(data.to_host(), before);
  EXPECT_EQ(tallymem_fft_destroy(plan), 0);
  cuMemFree(reinterpret_cast<CUdeviceptr>(pinned));
}

TEST_F(Fft, NullArgumentsOfTheCInterfaceAreErrors) {
  const std::int64_t side = 4;
  auto* plan = reinterpret_cast<tallymem_fft*>(1);
  EXPECT_EQ(tallymem_fft_create(nullptr, 1, &side, TALLYMEM_FFT_C2C, 0), TALLYMEM_INVALID_ARGUMENT);
  EXPECT_STREQ(tallymem_last_error(), "plan is null");
  EXPECT_EQ(tallymem_fft_create(&plan, 1, nullptr, TALLYMEM_FFT_C2C, 0), TALLYMEM_INVALID_ARGUMENT);
  EXPECT_STREQ(tallymem_last_error(), "the shape is null");
  EXPECT_EQ(plan, nullptr);
  EXPECT_EQ(tallymem_fft_execute(nullptr, &plan, -1, nullptr), TALLYMEM_INVALID_ARGUMENT);
  EXPECT_EQ(tallymem_fft_destroy(nullptr), 0);
}

TEST_F(Fft, FollowsItsStreamsWorkOnADeviceThatIsNotCurrent) {
  const fft plan = panelled_plan(second);
  buffer<float> data = array_for(plan, stream(second));
  data.copy_from(std::vector(data.size(), 1.0F));
  plan.forward(data);
  plan.inverse(data);
  EXPECT_NEAR(data.to_host().back(), 34 * 36, 0.01);
  data.zero();
  plan.forward(data);
  EXPECT_EQ(data.to_host(), std::vector(data.size(), 0.0F));
  EXPECT_EQ(device::current(), first);
}

}  // namespace
