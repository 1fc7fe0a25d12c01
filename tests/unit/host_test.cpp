#include <random>

#include "diagnosed.h"
#include "reloaded.h"

namespace tallymem::test {
namespace {

constexpr trace::Nanoseconds millisecond = 1'000'000;

struct OnHost : Diagnosed {
  void take(std::uint64_t key, Bytes bytes, std::uint32_t stack = 1, Layer layer = Layer::heap) {
    tell(trace::Acquire{.key = key,
                        .bytes = static_cast<std::uint64_t>(bytes),
                        .stack = trace::StackId{stack},
                        .device = trace::DeviceId::none,
                        .space = trace::Space::host,
                        .layer = layer,
                        .kind = layer == Layer::heap ? Kind::heap_block : Kind::anonymous_map});
  }

  std::vector<std::uint64_t> rise(int steps, trace::Nanoseconds each, std::uint32_t stack = 1, Bytes bytes = MiB) {
    std::vector<std::uint64_t> keys;
    for (int step = 0; step < steps; ++step, time += each) take(keys.emplace_back(next_key += bytes), bytes, stack);
    return keys;
  }

  /// Steps of 4 MiB in 16 blocks, each of which takes `filling` to fill, and after each step a wait.
  void rise_and_wait(int steps, trace::Nanoseconds filling, trace::Nanoseconds wait) {
    for (int step = 0; step < steps; ++step) {
      rise(16, filling, 1, MiB / 4);
      time += wait;
      mark(trace::Milestone::blocked);
    }
  }

  void release_all_since(std::uint64_t key) {
    while (key < next_key) release(key += MiB / 4, Layer::heap);
  }

  void job_uses(Bytes bytes) {
    tell(trace::Measure{
        .bytes = bytes, .subject = 128 * MiB, .device = trace::DeviceId::none, .reading = trace::Reading::job_memory});
  }

  /// Gives the resident size at the peak.
  Bytes census(Bytes resident, trace::Area end = trace::Area::end) {
    tell(trace::Region{.resident = static_cast<std::uint64_t>(resident), .area = trace::Area::files});
    time -= tick;
    tell(trace::Region{.area = end});
    return state().host.at_peak.value_or(ledger::Residence{}).figure;
  }

  [[nodiscard]] ledger::Balance end() const {
    return ledger::balances_at(state(), ledger::Moment::teardown).at(state().host.book);
  }

  bool grew_until_the_kernel_killed_it() {
    tell(trace::Measure{.subject = 128 * MiB, .device = trace::DeviceId::none, .reading = trace::Reading::killed});
    cut_off = true;
    stop = findings::Stop::killed;
    return std::ranges::count(diagnose(), "growth", &findings::Finding::kind) == 1;
  }
};

TEST(Estimate, ItsErrorCoversTheTruthHoweverFewItsSamples) {
  constexpr Bytes sample = trace::usual_sample_bytes;
  for (const int expected : {5, 8, 12, 20, 40, 100, 400}) {
    double covered = 0, chance = std::exp(-expected);
    for (Bytes samples = 0; samples < 4L * expected; chance *= expected / static_cast<double>(++samples)) {
      const ledger::Amount estimate{samples * sample, samples, samples * sample * sample};
      covered += std::abs(estimate.bytes - expected * sample) <= estimate.error() ? chance : 0;
    }
    EXPECT_GT(covered, 0.985) << expected;
  }
}

TEST_F(OnHost, APileThatRisesToTheEndIsALeak) {
  rise(100, 5 * millisecond);
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, TheSameIsGrowthIfItIsReleasedAtTheEnd) {
  const std::uint64_t first = next_key;
  rise_and_wait(100, 1000, 5 * millisecond);
  release_all_since(first);
  EXPECT_EQ(verdict(), "growth");
}

TEST_F(OnHost, ButNotIfTheProgramDidNothingButFillIt) {
  for (const std::uint64_t key : rise(100, 5 * millisecond)) release(key, Layer::heap);
  EXPECT_EQ(verdict(), "0 findings");
}

TEST_F(OnHost, NorIsATableThatIsBuiltAndLeftALeak) {
  rise(10'000, 100'000, 1, 4096);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, ThoughCensusesMakeItsBuilderWait) {
  for (int census = 0; census < 8; ++census) {
    rise(1000, 100'000, 1, 4096);
    for (int wait = 0; wait < 10; ++wait) {
      mark(trace::Milestone::blocked);
      rise(1, millisecond, 1, 4096);
    }
  }
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, ButAStreamWithBriefWaitsThroughoutIsOne) {
  for (int wait = 0; wait < 1000; ++wait) {
    mark(trace::Milestone::blocked);
    rise(10, 100'000, 1, 4096);
  }
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, StepsAreToldByTheirWaitsWhereNewPagesAreSlow) {
  rise_and_wait(100, 900'000, 10 * millisecond);
  time += 2000 * millisecond;
  cut_off = true;
  stop = findings::Stop::killed;
  EXPECT_EQ(verdict(), "growth");
}

TEST_F(OnHost, ButABatchJobThatWaitsForItsInputAndEndsIsOnlyLoading) {
  const std::uint64_t first = next_key;
  rise_and_wait(30, 600'000, 10 * millisecond);
  release_all_since(first);
  EXPECT_EQ(verdict(), "0 findings");
}

TEST_F(OnHost, AnotherThreadsWaitsAreNoSteps) {
  for (int beat = 0; beat < 100; ++beat) {
    rise(16, 100'000, 1, MiB / 4);
    time += 4 * millisecond;
    lane = 1;
    mark(trace::Milestone::blocked);
    lane = 0;
  }
  cut_off = true;
  stop = findings::Stop::killed;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, AWaitNowAndThenDoesNotMakeItsStepsFewer) {
  for (int wait = 0; wait < 30; ++wait) {
    rise(10, 2 * millisecond);
    time += 15 * millisecond;
    mark(trace::Milestone::blocked);
  }
  time += 300 * millisecond;
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, ATableThatIsLoadedSlowlyHasNoSteps) {
  rise(1600, 1'500'000, 1, MiB / 4);
  time += 2000 * millisecond;
  cut_off = true;
  stop = findings::Stop::killed;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, NorByWaitsThatTakeNoTime) {
  for (int wait = 0; wait < 200; ++wait) {
    rise(6, 800'000, 1, MiB / 4);
    time += 1'600'000;
    rise(1, 800'000, 1, MiB / 4);
    mark(trace::Milestone::blocked);
  }
  cut_off = true;
  stop = findings::Stop::killed;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, APileKeepsItsPaceThoughNewPagesBecomeSlow) {
  rise_and_wait(80, 100'000, 10 * millisecond);
  rise_and_wait(20, 1'500'000, 10 * millisecond);
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, ButNotIfItsWaitsBecomeLong) {
  rise_and_wait(80, 100'000, 10 * millisecond);
  rise_and_wait(20, 100'000, 50 * millisecond);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, NorIfOtherWorkFollowsItsWaits) {
  rise_and_wait(60, 100'000, 10 * millisecond);
  time += 500 * millisecond;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, LoadingAndThenWorkingIsNoLeak) {
  rise(60, 5 * millisecond);
  time += 200 * millisecond;
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, TheRecordersCensusAtTheExitIsNoPartOfTheRun) {
  rise(60, 5 * millisecond);
  tell(trace::Region{.area = trace::Area::end_at_exit});
  time += 200 * millisecond;
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, NorIsItForAPileOnADevice) {
  for (int step = 0; step < 60; ++step, time += 5 * millisecond) allocate();
  tell(trace::Region{.area = trace::Area::end_at_exit});
  time += 200 * millisecond;
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, ACacheThatMissesEverMoreSeldomIsNoLeakThoughItIsNotYetFull) {
  for (const int misses : {48, 26, 15, 11}) rise(misses, 200 * millisecond / misses);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, ButASteadyRiseAfterSetUpAtTheSameLineIsOne) {
  rise(30, 1000);
  rise(80, 10 * millisecond);
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, AndAProcessMaySlowDownBeforeItIsKilled) {
  rise(75, 8 * millisecond);
  rise(30, 20 * millisecond);
  cut_off = true;
  stop = findings::Stop::killed;
  EXPECT_EQ(verdict(), "growth");
}

TEST_F(OnHost, AClosingPhaseIsNoLeak) {
  rise(1, 5000 * millisecond, through_cufft, 64);
  rise(100, 5 * millisecond);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, AContainerThatIsFilledAndDestroyedIsNoGrowth) {
  for (const std::uint64_t key : rise(20'000, 100'000, 1, 4096)) release(key, Layer::heap);
  EXPECT_EQ(verdict(), "0 findings");
}

TEST_F(OnHost, AnInterpretersHeapMayRiseForAWhile) {
  rise(500, 10 * millisecond, through_python);
  EXPECT_EQ(verdict(), "unfreed");
}

TEST_F(OnHost, ButNotByGigabytesForAnHour) {
  rise(3600, 1000 * millisecond, through_python);
  EXPECT_EQ(verdict(), "leak");
}

TEST_F(OnHost, APileThatCrawlsToTheLimitIsGrowth) {
  rise(120, 3 * millisecond);
  rise(8, 400 * millisecond);
  EXPECT_TRUE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, ButNotATableThatWasLoadedLongBeforeTheKill) {
  rise(120, 3 * millisecond);
  rise(8, 60'000 * millisecond);
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, NorOneThatLayAtTheLimitForLong) {
  rise(124, 3 * millisecond);
  time += 12'000 * millisecond;
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, NorOneThatWasFinishedWhileTheJobHadRoom) {
  rise(80, 10 * millisecond);
  time += 500 * millisecond;
  job_uses(80 * MiB);
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, ThoughItIsIfItStalledAtTheLimit) {
  rise(80, 10 * millisecond);
  time += 500 * millisecond;
  job_uses(127 * MiB);
  EXPECT_TRUE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, ATableIsNotToBlameForTheLargeBlockThatFollowsIt) {
  rise(80, 10 * millisecond);
  rise(1, millisecond, through_cufft, 60 * MiB);
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, NorForOtherWorkThatGoesOnUntilTheKill) {
  rise(1, millisecond, through_cufft);
  rise(100, 3 * millisecond);
  time += 2000 * millisecond;
  rise(1, millisecond, through_cufft, 28 * MiB);
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, NorACacheThatWasLevellingOff) {
  for (int room = 128; room > 0; --room) rise(1, 400 * millisecond / room);
  EXPECT_FALSE(grew_until_the_kernel_killed_it());
}

TEST_F(OnHost, AProcessThatVanishesAtAKillIsJudgedByItsSizeThen) {
  const auto is_victim = [this](Bytes least) {
    tell(trace::Measure{
        .bytes = least, .subject = 4096 * MiB, .device = trace::DeviceId::none, .reading = trace::Reading::killed});
    return std::ranges::count(diagnose(), "out-of-memory", &findings::Finding::kind) == 1;
  };
  cut_off = true;
  stop = findings::Stop::unknown;
  rise(1, millisecond, 1, 1024 * MiB);
  for (const Bytes resident : {1000 * MiB, 20 * MiB})
    tell(trace::Measure{.bytes = resident, .device = trace::DeviceId::none, .reading = trace::Reading::resident});
  rise(50, millisecond);
  EXPECT_TRUE(is_victim(70 * MiB));
  EXPECT_FALSE(is_victim(71 * MiB));
}

TEST_F(OnHost, ThePeakMovesToACensusWithFarMoreResidentAndHardlyLessAllocated) {
  const std::vector<std::uint64_t> keys = rise(44, millisecond);
  EXPECT_EQ(census(179 * MiB), 179 * MiB);
  release(keys[0], Layer::heap);
  EXPECT_EQ(census(180 * MiB), 179 * MiB);
  EXPECT_EQ(census(190 * MiB), 190 * MiB);
  for (std::size_t index = 1; index < 12; ++index) release(keys[index], Layer::heap);
  EXPECT_EQ(census(205 * MiB), 190 * MiB);
  EXPECT_EQ(census(207 * MiB), 207 * MiB);
}

TEST_F(OnHost, AnEarlierCensusIsNotTheEndOfAProcessThatWentWithoutOneAtItsExit) {
  rise(100, millisecond);
  census(110 * MiB);
  rise(3, millisecond);
  EXPECT_EQ(end().figure, 110 * MiB);
  EXPECT_EQ(end().total, 100 * MiB);
  tell(trace::Region{.area = trace::Area::end_at_exit});
  EXPECT_EQ(end().figure, std::nullopt);
  EXPECT_EQ(end().total, 103 * MiB);
}

TEST_F(OnHost, ACensusIsOutdatedOnceOtherSitesHoldAsMuch) {
  const std::vector<std::uint64_t> keys = rise(64, millisecond, 1);
  census(70 * MiB);
  for (const std::uint64_t key : keys) release(key, Layer::heap);
  rise(64, millisecond, 2);
  EXPECT_EQ(ledger::drift_since_census(state()), 64 * MiB);
  EXPECT_EQ(end().figure, std::nullopt);
  ASSERT_EQ(end().lines.size(), 1);
  EXPECT_EQ(state().sites[end().lines[0].site].stack, trace::StackId{2});
}

TEST_F(OnHost, AKillIsLaidToFreeHeapOnlyWhileThatIsFree) {
  const auto says_free = [this] {
    grew_until_the_kernel_killed_it();
    const auto found = diagnose();
    const auto kill = std::ranges::find(found, "out-of-memory", &findings::Finding::kind);
    return std::ranges::any_of(kill->evidence,
                               [](const std::string& said) { return said.find("free heap") != said.npos; });
  };
  const auto take_from_heap = [this](int count, trace::Arena arena = trace::Arena::main) {
    for (int block = 0; block < count; ++block) {
      tell(trace::Acquire{.key = next_key += MiB,
                          .bytes = MiB / 16,
                          .stack = trace::StackId{1},
                          .variable = static_cast<std::uint32_t>(arena),
                          .device = trace::DeviceId::none,
                          .space = trace::Space::host,
                          .layer = Layer::heap,
                          .kind = Kind::heap_block});
    }
  };
  take_from_heap(16);
  for (const trace::Area area : {trace::Area::heap, trace::Area::trimmable}) {
    tell(trace::Region{.resident = 120 * MiB, .arena = trace::Arena::main, .area = area});
    time -= tick;
  }
  census(MiB);
  EXPECT_TRUE(says_free());
  take_from_heap(16 * 110, trace::arena_at(64 * MiB));
  EXPECT_TRUE(says_free());
  take_from_heap(16 * 110);
  EXPECT_FALSE(says_free());
}

TEST_F(OnHost, ACensusOutlastsSampledBlocksThatComeAndGo) {
  const auto sample = [this](std::uint32_t stack) { return rise(1, millisecond, stack, 64).front(); };
  const auto drift = [this] {
    ledger::State start;
    start.host.settings = {trace::usual_sample_bytes, MiB, trace::HostMode::sampled};
    ledger::Ledger sampling(start);
    sampling.apply(events);
    return ledger::drift_since_census(sampling.state());
  };
  std::vector<std::uint64_t> keys;
  for (std::uint32_t stack = 1; stack <= 40; ++stack) keys.push_back(sample(stack));
  census(20 * MiB);
  for (const std::uint64_t key : keys) release(key, Layer::heap);
  EXPECT_GT(drift(), 8 * MiB);
  for (std::uint32_t stack = 41; stack <= 80; ++stack) sample(stack);
  EXPECT_EQ(drift(), 0);
}

TEST_F(OnHost, ACensusThatWasUnderWayDoesNotDisplaceTheExitsOwn) {
  rise(100, millisecond);
  census(110 * MiB, trace::Area::end_at_exit);
  census(104 * MiB);
  EXPECT_EQ(end().figure, 110 * MiB);
}

TEST_F(OnHost, PagesAreThoseOfASimpleModelAlsoAfterReloading) {
  constexpr std::uint64_t page = 4096;
  std::mt19937 random(1);
  std::vector<bool> mapped(256);
  for (int step = 0; step < 2000; ++step) {
    const std::uint64_t first = random() % 200, count = 1 + random() % 40;
    const bool maps = random() % 2 == 0;
    std::fill_n(mapped.begin() + static_cast<long>(first), count, maps);
    maps ? take((first + 1) * page, static_cast<Bytes>(count * page), 1 + step % 3, Layer::pages)
         : tell(trace::Release{.key = (first + 1) * page, .extent = count * page, .layer = Layer::pages});
    ASSERT_EQ(state().books.empty() ? 0 : state().books[0].total,
              std::count(mapped.begin(), mapped.end(), true) * page);
    if (step % 100 != 0) continue;
    tell(trace::Region{.start = page, .size = 256 * page, .resident = 256 * page});
    time -= tick;
    tell(trace::Region{.area = trace::Area::end});
    ASSERT_EQ(ledger::balances_now(state())[0].unexplained(), std::count(mapped.begin(), mapped.end(), false) * page);
  }
  ledger::Ledger first;
  first.apply(std::span(events).first(events.size() / 2));
  ledger::Ledger second(reloaded(first.state()));
  second.apply(std::span(events).subspan(events.size() / 2));
  EXPECT_EQ(second.state(), state());
}

}  // namespace
}  // namespace tallymem::test
