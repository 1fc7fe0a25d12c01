#include "diagnosed.h"

namespace tallymem::test {
namespace {

struct WithGaps : Diagnosed {
  static constexpr trace::Nanoseconds ms = 1'000'000;

  void pile(int count) {
    steps(count, [&](int) { allocate(), time += 10 * ms; });
  }

  void pile_on_host(int count, trace::Nanoseconds each, Bytes bytes = MiB) {
    for (int block = 0; block < count; ++block, time += each) {
      tell(trace::Acquire{.key = next_key += bytes,
                          .bytes = static_cast<std::uint64_t>(bytes),
                          .stack = trace::StackId{1},
                          .device = trace::DeviceId::none,
                          .space = trace::Space::host,
                          .layer = Layer::heap,
                          .kind = Kind::heap_block});
    }
  }
};

TEST_F(WithGaps, APileThatOnlyEverRoseIsALeak) {
  pile(100), lose(5 * ms), pile(100);
  ASSERT_EQ(verdict(), "leak");
  EXPECT_EQ(diagnose()[0].amount.bytes, 200 * MiB);
  EXPECT_TRUE(diagnose()[0].pace);
}

TEST_F(WithGaps, APatchyPileHasNoPace) {
  for (int round = 0; round < 40; ++round) lose(100 * ms), pile(10);
  ASSERT_EQ(verdict(), "leak");
  EXPECT_FALSE(diagnose()[0].pace);
}

TEST_F(WithGaps, BuffersWhoseReleasesWereOftenMissedAreNoLeak) {
  steps(200, [&](int step) {
    const std::uint64_t key = allocate();
    time += 10 * ms;
    step % 20 == 0 ? release(key) : lose(ms);
  });
  pile(1);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, AnAddressThatComesAgainShowsThatReleasesWereMissed) {
  pile(100), lose(5 * ms);
  next_key -= 16;
  pile(100);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, APileThatBeganAfterThemMayHaveReleases) {
  lose(5 * ms);
  steps(100, [&](int) { allocate(), release(allocate()), time += 10 * ms; });
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(WithGaps, APileThatMayHaveBeenReleasedUnseenIsGrowth) {
  pile(100), lose(5 * ms);
  ASSERT_EQ(verdict(), "growth");
  EXPECT_TRUE(diagnose()[0].summary.ends_with("as far as the trace shows"));
  EXPECT_EQ(diagnose()[0].remedy.find("no leak"), std::string::npos);
}

TEST_F(WithGaps, AndMustBeAsLongAsGrowth) {
  pile(24), lose(5 * ms);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, ABurstAtTheEndIsNoPile) {
  lose(60'000 * ms), pile(100);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, AFewRoundsWhoseReleasesAllFellIntoThemAreNoPile) {
  for (int round = 0; round < 6; ++round) lose(500 * ms), steps(30, [&](int) { allocate(); });
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, ACacheThatWasFillingWhenRecordingStoppedIsNoGrowth) {
  pile(100);
  mark(trace::Milestone::gap);
  outage = {.is_final = true};
  time += 2000 * ms;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(WithGaps, StepsOnTheHostAroundABriefOneAreALeak) {
  pile_on_host(20, 5 * ms), lose(2 * ms), pile_on_host(20, 5 * ms);
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(WithGaps, TheyAreNotTakenForPausesWhileATableIsFilled) {
  for (int round = 0; round < 40; ++round) lose(20 * ms), pile_on_host(100, 0, 4096);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST(Outage, IsOnlyWhatFoundNoRoom) {
  const trace::ImageHeader full{.first_lost = 5, .last_lost = 9};
  EXPECT_TRUE(findings::outage_of(full, false));
  EXPECT_FALSE(findings::outage_of(full, true));
  EXPECT_FALSE(findings::outage_of({.gaps = 1, .first_lost = 5, .last_lost = 9}, false));
  EXPECT_FALSE(findings::outage_of({}, false));
  EXPECT_TRUE(findings::outage_of({.stop_error = ENOSPC}, false).value_or(findings::Outage{}).is_final);
}

}  // namespace
}  // namespace tallymem::test
