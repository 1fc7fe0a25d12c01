#include "live/history.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "live/supplies.h"

namespace tallymem::live {
namespace {

constexpr double MiB = 1 << 20;

/// A quantity in MiB by the second, which is set every `step` and looked at after each second.
struct Watched {
  History history;
  Trend last;
  int first_steady = 0;
  int last_steady = 0;

  Watched(int seconds, const std::function<double(double)>& level, double step = 0.02) {
    const auto at = [](double time) { return static_cast<Nanoseconds>((1000 + time) * 1e9); };
    for (int second = 1, steps = 0; second <= seconds; ++second) {
      for (; steps * step <= second; ++steps) history.set(at(steps * step), std::llround(level(steps * step) * MiB));
      last = history.trend(at(second));
      if (last.is_steady && first_steady == 0) first_steady = second;
      if (last.is_steady) last_steady = second;
    }
  }
};

TEST(History, AnEvenRiseIsSteadyWithinSeconds) {
  const Watched leak(100, [](double time) { return 500 + 30 * time; });
  EXPECT_EQ(leak.first_steady, 4);
  EXPECT_NEAR(leak.last.rate, 30 * MiB, 0.3 * MiB);
}

TEST(History, AStepEveryFewMinutesHasItsMeanRate) {
  const Watched leak(7400, [](double time) { return 5000 + 300 * std::floor(time / 300); }, 1);
  EXPECT_EQ(leak.last_steady, 7400);
  EXPECT_NEAR(leak.last.rate, MiB, 0.05 * MiB);
  EXPECT_LT(leak.history.size(), 1000);
}

TEST(History, ALeakThatBeginsLateIsSeenInAMinute) {
  const Watched leak(3700, [](double time) { return 5000 + 8 * std::max(time - 3600, 0.0); }, 0.5);
  EXPECT_LE(leak.first_steady, 3660);
  EXPECT_NEAR(leak.last.rate, 8 * MiB, 0.2 * MiB);
}

TEST(History, ALeakShowsUnderASawtoothAndAfterASpike) {
  const Watched under(200, [](double time) { return 2 * time + 1000 * std::fmod(time, 1); });
  EXPECT_TRUE(under.last.is_steady);
  EXPECT_NEAR(under.last.rate, 2 * MiB, 0.5 * MiB);
  const Watched after(200, [](double time) { return time < 3 ? 9000 : 2 * time; });
  EXPECT_TRUE(after.last.is_steady);
}

TEST(History, ARampThatHasLevelledOffIsForgotten) {
  for (const int ramp : {5, 30, 600}) {
    const Watched start(3 * ramp, [ramp](double time) { return 20 * std::min<double>(time, ramp); }, 0.1);
    EXPECT_LE(start.last_steady, ramp + ramp / 15) << ramp;
    EXPECT_EQ(start.last.rate, 0);
  }
}

TEST(History, ACacheThatFillsEverMoreSlowlyIsNotSteadyForLong) {
  const Watched cache(300, [](double time) { return 1000 * -std::expm1(-time / 10); });
  EXPECT_LT(cache.last_steady, 80);
}

TEST(History, NoToothOfASawAfterTheFirstIsSteady) {
  for (const double period : {0.0501, 0.3, 1.01, 3.0, 7.0, 45.0, 200.0}) {
    const Watched saw(
        900, [period](double time) { return 100 + 4000 * std::fmod(time, period) / period; }, period / 50);
    EXPECT_LE(saw.last_steady, period + 1) << period;
  }
}

TEST(History, NoiseIsNotSteady) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same noise each time
  const Watched noise(3000, [&](double /*time*/) { return 1000 + static_cast<double>(random() % 4000) / 8; }, 0.25);
  EXPECT_EQ(noise.last_steady, 0);
}

/// Two processes, each of which has 1,000 MiB of a space of 10,000.
std::optional<double> seconds_left(trace::Space space, const Trend& first, const Trend& second) {
  const auto process = [space](Trend trend) {
    trend.top = 1000 << 20;
    const Bytes capacity = Bytes{10'000} << 20;
    return Process{.host_memory = capacity,
                   .accounts = {{.space = space, .bytes = trend.top, .trend = trend, .capacity = capacity}}};
  };
  const Process both[] = {process(first), process(second)};
  return supplies_of(std::array{&both[0], &both[1]}, false).at(0).seconds_left;
}

TEST(Forecast, TakesTheSteadyRisesOfAllProcessesLessWhatIsGivenBack) {
  const Trend steady{.rate = 10 * MiB, .is_steady = true, .seconds = 5};
  EXPECT_EQ(seconds_left(trace::Space::device, steady, steady), 400);
  EXPECT_EQ(seconds_left(trace::Space::device, steady, {.rate = 500 * MiB}), 800);
  EXPECT_EQ(seconds_left(trace::Space::device, steady, {.rate = -10 * MiB}), std::nullopt);
}

TEST(Forecast, AShortRiseOnTheHostIsNotProjectedFar) {
  EXPECT_EQ(seconds_left(trace::Space::host, {.rate = 10 * MiB, .is_steady = true, .seconds = 10}, {}), std::nullopt);
  EXPECT_EQ(seconds_left(trace::Space::host, {.rate = 100 * MiB, .is_steady = true, .seconds = 10}, {}), 80);
  EXPECT_EQ(seconds_left(trace::Space::host, {.rate = 10 * MiB, .is_steady = true, .seconds = 40}, {}), 800);
}

}  // namespace
}  // namespace tallymem::live
