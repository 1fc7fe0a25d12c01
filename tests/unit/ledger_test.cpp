#include <gtest/gtest.h>

#include "ledger/saved_form.h"
#include "story.h"
#include "trace/error.h"

namespace tallymem::test {
namespace {

struct Ledger : testing::Test, Story {
  Ledger() { make_context(500 * MiB); }
  [[nodiscard]] ledger::Balance now() const { return ledger::balances_now(state()).at(0); }
  [[nodiscard]] ledger::Balance at(ledger::Moment moment) const { return ledger::balances_at(state(), moment).at(0); }
  void sample(Bytes figure, trace::Nanoseconds began) {
    tell(trace::Measure{.bytes = figure, .subject = began, .reading = Reading::sample});
  }
  /// A measured call that takes a block from the pool whose key is 16.
  void draw_on_pool(std::uint64_t key, Bytes figure, Bytes pool_after, Bytes figure_after) {
    before(figure);
    tell(trace::Acquire{.key = key, .bytes = 16 * MiB, .parent = 16, .kind = Kind::pool_block});
    tell(trace::Measure{.bytes = pool_after, .subject = 16, .reading = Reading::pool_size});
    after(figure_after, Kind::rounding);
  }
};

TEST_F(Ledger, MemoryTakenBetweenCallsIsNotFoldedIntoTheNext) {
  before(550 * MiB);
  after(552 * MiB, Kind::stream);
  EXPECT_EQ(bytes_of(now(), Kind::stream), 2 * MiB);
  EXPECT_EQ(now().unexplained(), 50 * MiB);
}

TEST_F(Ledger, AnAllocationThatTheDriverDoesNotShowLeavesLessThanNothingUnexplained) {
  acquire(16, 10 * MiB);
  EXPECT_EQ(now().unexplained(), -10 * MiB);
  EXPECT_EQ(bytes_of(now(), Kind::context), 500 * MiB);
}

TEST_F(Ledger, GivingBackWhatWasUnexplainedSparesTheContext) {
  before(550 * MiB);
  after(520 * MiB, Kind::other);
  EXPECT_EQ(now().unexplained(), 20 * MiB);
  EXPECT_EQ(bytes_of(now(), Kind::context), 500 * MiB);
}

TEST_F(Ledger, APoolThatShrankBetweenCallsGivesTheNextNothing) {
  const auto resize = [this](Bytes figure, Bytes pool, Bytes figure_after) {
    before(figure);
    tell(trace::Measure{.bytes = pool, .subject = 16, .reading = Reading::pool_size});
    after(figure_after, Kind::stream);
  };
  tell(trace::Acquire{.key = 16, .layer = Layer::object, .kind = Kind::pool});
  resize(500 * MiB, 128 * MiB, 628 * MiB);
  resize(564 * MiB, 32 * MiB, 534 * MiB);  // 64 MiB went before the call and 32 within it, which took 2
  EXPECT_EQ(bytes_of(now(), Kind::stream), 2 * MiB);
  EXPECT_EQ(now().unexplained(), 0);
}

TEST_F(Ledger, APoolThatShrankBetweenCallsAndGrewBackLeavesNoRounding) {
  tell(trace::Acquire{.key = 16, .layer = Layer::object, .kind = Kind::pool});
  draw_on_pool(32, 500 * MiB, 128 * MiB, 628 * MiB);
  draw_on_pool(48, 596 * MiB, 128 * MiB, 628 * MiB);  // to the same size
  draw_on_pool(64, 564 * MiB, 160 * MiB, 660 * MiB);  // past it
  draw_on_pool(80, 596 * MiB, 128 * MiB, 628 * MiB);  // part of the way
  EXPECT_EQ(bytes_of(now(), Kind::rounding), 0);
  EXPECT_EQ(now().unexplained(), 0);
  draw_on_pool(96, 628 * MiB, 160 * MiB, 662 * MiB);  // with nothing gone before, a page beyond the pool is the call's
  EXPECT_EQ(bytes_of(now(), Kind::rounding), 2 * MiB);
}

TEST_F(Ledger, APoolThatGrowsBackLeavesWhatIsUnexplainedAsItIs) {
  tell(trace::Acquire{.key = 16, .layer = Layer::object, .kind = Kind::pool});
  draw_on_pool(32, 500 * MiB, 128 * MiB, 628 * MiB);
  before(828 * MiB);
  after(828 * MiB, Kind::other);
  for (std::uint64_t key = 48; key < 128; key += 16) draw_on_pool(key, 764 * MiB, 128 * MiB, 828 * MiB);
  before(828 * MiB);
  after(796 * MiB, Kind::internal);
  draw_on_pool(128, 796 * MiB, 128 * MiB, 828 * MiB);
  EXPECT_EQ(bytes_of(now(), Kind::rounding), 0);
  EXPECT_EQ(now().unexplained(), 200 * MiB);
}

TEST_F(Ledger, ACallThatOverlapsAPoolsKeepsWhatItTookThoughTheBooksAreAboveTheFigure) {
  tell(trace::Acquire{.key = 16, .layer = Layer::object, .kind = Kind::pool});
  acquire(4096, 100 * MiB);
  draw_on_pool(32, 500 * MiB, 128 * MiB, 628 * MiB);
  before(628 * MiB);
  lane = 1;
  draw_on_pool(48, 628 * MiB, 128 * MiB, 640 * MiB);
  lane = 0;
  after(708 * MiB, Kind::module);
  EXPECT_EQ(bytes_of(now(), Kind::shared), 80 * MiB);
  EXPECT_EQ(now().unexplained(), -100 * MiB);
}

TEST_F(Ledger, OverlappingCallsShareWhatTheyTookAndCountItOnce) {
  before(500 * MiB);
  lane = 1;
  before(504 * MiB);
  after(510 * MiB, Kind::stream);
  lane = 0;
  after(510 * MiB, Kind::module);
  EXPECT_EQ(bytes_of(now(), Kind::shared), 10 * MiB);
  EXPECT_EQ(now().unexplained(), 0);
}

TEST_F(Ledger, AFreeThatWaitsForTheDeviceIsNotChargedToAnotherThreadsCall) {
  before(500 * MiB);
  acquire(16, 100 * MiB);
  after(600 * MiB, Kind::rounding);
  release(16, Layer::address, true);
  lane = 1;
  before(600 * MiB);
  after(602 * MiB, Kind::stream);
  EXPECT_EQ(bytes_of(now(), Kind::in_progress), 100 * MiB);
  lane = 0;
  before(602 * MiB);
  after(502 * MiB, Kind::rounding);
  EXPECT_EQ(bytes_of(now(), Kind::stream), 2 * MiB);
  EXPECT_EQ(now().total, 502 * MiB);
}

TEST_F(Ledger, ASmallBlockInAPageThatOverlappingCallsTookIsExplained) {
  before(500 * MiB);
  lane = 1;
  before(500 * MiB);
  acquire(16, 256);
  after(502 * MiB, Kind::rounding);
  lane = 0;
  after(502 * MiB, Kind::module);
  acquire(32, 256);
  EXPECT_EQ(now().unexplained(), 0);
}

TEST_F(Ledger, ASampleWithinACallThatNeverEndsIsThatCalls) {
  before(500 * MiB);
  sample(900 * MiB, time + 1);
  EXPECT_EQ(bytes_of(at(ledger::Moment::peak), Kind::in_progress), 400 * MiB);
  EXPECT_EQ(state().books[0].observed, 900 * MiB);
  EXPECT_EQ(state().books[0].unexplained_at_observed, 0);
}

TEST_F(Ledger, ASampleThatStraddlesACallIsDropped) {
  const trace::Nanoseconds began = time + 1;
  before(500 * MiB);
  after(600 * MiB, Kind::module);
  sample(500 * MiB, began);
  EXPECT_EQ(now().figure, 600 * MiB);
}

TEST_F(Ledger, ThePeakIsTheFullestMomentAtTheHighestFigure) {
  before(500 * MiB);
  acquire(16, 256);
  after(502 * MiB, Kind::rounding);
  acquire(32, 1000);
  release(32);
  release(16);
  EXPECT_EQ(bytes_of(at(ledger::Moment::peak), Kind::plain), 1256);
  EXPECT_EQ(bytes_of(now(), Kind::plain), 0);
}

TEST_F(Ledger, TheEndIsBeforeTheContextIsTornDown) {
  before(500 * MiB);
  acquire(16, 4 * MiB);
  after(504 * MiB, Kind::rounding);
  release(1, Layer::context, true);
  before(504 * MiB);
  after(trace::no_figure, Kind::context);
  EXPECT_EQ(at(ledger::Moment::teardown).figure, 504 * MiB);
  EXPECT_EQ(bytes_of(at(ledger::Moment::teardown), Kind::plain), 4 * MiB);
  EXPECT_EQ(now().total, 0);
}

TEST_F(Ledger, AHelpersContextThatEndsIsNotTheEnd) {
  acquire(16, 256);
  tell(trace::Acquire{.key = 70, .context = trace::ContextId{70}, .layer = Layer::context, .kind = Kind::context});
  release(70, Layer::context);
  release(16);
  EXPECT_EQ(bytes_of(at(ledger::Moment::teardown), Kind::plain), 0);
}

TEST_F(Ledger, WhatTheDriverGivesBackByItselfIsTakenFromNoOtherLine) {
  before(500 * MiB);
  after(510 * MiB, Kind::internal);
  before(510 * MiB);
  after(496 * MiB, Kind::internal);
  EXPECT_EQ(bytes_of(now(), Kind::internal), 0);
  EXPECT_EQ(now().unexplained(), -4 * MiB);
}

TEST_F(Ledger, WhatALostCallTookIsUnexplained) {
  before(500 * MiB);
  mark(trace::Milestone::gap);
  before(600 * MiB);
  after(602 * MiB, Kind::stream);
  EXPECT_EQ(now().unexplained(), 100 * MiB);
  EXPECT_FALSE(state().complete);
}

TEST_F(Ledger, ItsSizeFollowsTheLiveHoldings) {
  const auto churn = [this](std::uint64_t first) {
    for (std::uint64_t key = first; key < first + 10'000; ++key) {
      acquire(key, 256);
      release(key);
    }
    return ledger::save({.state = state()}).size();
  };
  const std::size_t early = churn(16);
  EXPECT_LT(churn(100'000), early + 64);
}

TEST_F(Ledger, ASavedFormThatIsCutShortOrTooLargeIsRefused) {
  acquire(16, 256);
  const std::string saved = ledger::save({.state = state()});
  EXPECT_TRUE(ledger::load(saved, 1 << 20));
  EXPECT_FALSE(ledger::load(saved, 100));
  for (std::size_t size = 0; size < saved.size(); ++size) EXPECT_FALSE(ledger::load(saved.substr(0, size), 1 << 20));
}

}  // namespace
}  // namespace tallymem::test
