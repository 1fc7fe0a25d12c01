#include "ledger/sums.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "reloaded.h"
#include "story.h"

namespace tallymem::test {
namespace {

/// Makes blocks of several sizes at one site, and sums them now and then as folds do.
class Sums : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::uint64_t blocks = 60'000;

  void SetUp() override {
    for (std::uint64_t block = 1; block <= blocks; ++block) {
      tell(trace::Acquire{.key = 4096 * block,
                          .bytes = size_of(block),
                          .stack = trace::StackId{1},
                          .space = GetParam() ? trace::Space::host : trace::Space::device,
                          .layer = layer(),
                          .kind = GetParam() ? Kind::heap_block : Kind::plain});
      truth += {static_cast<Bytes>(size_of(block)), 1};
      if (block % 2000 != 0) continue;
      ledger::State state = ledger->state();
      ledger::sum_holdings(state, 1024);
      ledger = std::make_unique<ledger::Ledger>(reloaded(state));
    }
  }

  static std::uint64_t size_of(std::uint64_t block) { return 64 << block % 4; }
  static Layer layer() { return GetParam() ? Layer::heap : Layer::address; }

  void tell(auto record) {
    record.head.time = ++time;
    ledger->apply(trace::Event{0, record});
  }

  void release(std::uint64_t block) {
    tell(trace::Release{.key = 4096 * block, .layer = layer()});
    truth += {-static_cast<Bytes>(size_of(block)), -1};
  }

  [[nodiscard]] ledger::Amount shown() const { return ledger->state().sites.back().now; }

  std::unique_ptr<ledger::Ledger> ledger = std::make_unique<ledger::Ledger>();
  trace::Nanoseconds time = 0;
  ledger::Amount truth;
};

TEST_P(Sums, AreExactWhileNoneOrAllAreReleased) {
  EXPECT_EQ(ledger->state().holdings.size() - ledger->state().free_slots.size(), 1024U);
  EXPECT_EQ(shown(), truth);
  for (std::uint64_t block = 1; block <= blocks; ++block) release(block);
  EXPECT_EQ(shown(), ledger::Amount{});
}

TEST_P(Sums, AreCloseWhicheverHalfIsReleased) {
  std::minstd_rand random(1);
  for (std::uint64_t block = 1; block <= blocks; ++block) {
    if (block < blocks / 4 || (block % 4 == 3 && random() % 2 == 0)) release(block);
  }
  EXPECT_NEAR(static_cast<double>(shown().bytes) / static_cast<double>(truth.bytes), 1, 0.1);
  EXPECT_NEAR(static_cast<double>(shown().count) / static_cast<double>(truth.count), 1, 0.1);
}

INSTANTIATE_TEST_SUITE_P(OnTheHostOrNot, Sums, testing::Bool());

}  // namespace
}  // namespace tallymem::test
