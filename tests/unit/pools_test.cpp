#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "ledger/timeline.h"
#include "reloaded.h"
#include "story.h"

namespace tallymem::test {
namespace {

constexpr std::uint64_t base = std::uint64_t{1} << 40;
constexpr Bytes page = 20 * MiB;

void add_block(Story& story, std::uint64_t address, Bytes bytes, std::uint64_t key = 0) {
  story.tell(trace::Acquire{.key = key != 0 ? key : address,
                            .bytes = static_cast<std::uint64_t>(bytes),
                            .parent = address,
                            .stack = trace::StackId{7},
                            .layer = Layer::pooled,
                            .kind = Kind::tensor});
}

void map_page(Story& story, std::uint64_t index) {
  story.tell(trace::Acquire{.key = 100 + index, .bytes = page, .layer = Layer::handle, .kind = Kind::physical});
  story.tell(trace::Acquire{.key = base + index * page,
                            .bytes = page,
                            .parent = 100 + index,
                            .device = trace::DeviceId::none,
                            .space = trace::Space::address_space,
                            .layer = Layer::mapping,
                            .kind = Kind::mapping});
}

using Rows = std::array<Bytes, 3>;

Rows rows_of(const Story& story, const ledger::Balance& balance) {
  return {story.bytes_of(balance, Kind::tensor), story.bytes_of(balance, Kind::fragmented),
          story.bytes_of(balance, Kind::cached)};
}

Rows rows_now(const Story& story) { return rows_of(story, ledger::balances_now(story.state()).front()); }

TEST(Pools, ASegmentIsItsBlocksOrFragmentedAndThenCached) {
  Story story;
  story.acquire(base, page);
  add_block(story, base + MiB, 2 * MiB);
  EXPECT_EQ(rows_now(story), (Rows{2 * MiB, 18 * MiB, 0}));
  EXPECT_EQ(rows_of(story, ledger::balances_at(story.state(), ledger::Moment::peak).front()), rows_now(story));
  story.release(base + MiB, Layer::pooled);
  EXPECT_EQ(rows_now(story), (Rows{0, 0, page}));
  story.release(base);
  EXPECT_EQ(story.state().books.front().total, 0);
}

TEST(Pools, ACourseHasThePeakOfBlocksThatCameAndWentDuringAnotherThreadsCall) {
  Story story;
  story.make_context(300 * MiB);
  story.acquire(base, page);
  add_block(story, base, MiB);
  story.before(300 * MiB + page);
  add_block(story, base + MiB, 8 * MiB);
  story.release(base + MiB, Layer::pooled);
  story.after(300 * MiB + page, Kind::module);
  ledger::Ledger ledger;
  ledger::Timeline timeline(ledger, 100);
  timeline.apply(story.events);
  const ledger::Course course = timeline.course_of(0);
  EXPECT_EQ(std::ranges::count(course.points(), 9 * MiB, &ledger::Course::Point::asked), 1);
}

TEST(Pools, ABlockWhoseReleaseWasNotSeenGoesWhenItsPlaceIsTaken) {
  Story story;
  story.acquire(base, page);
  add_block(story, base, 4 * MiB, 1);
  add_block(story, base + MiB, MiB, 2);
  story.release(1, Layer::pooled);
  EXPECT_EQ(rows_now(story), (Rows{MiB, 19 * MiB, 0}));
  story.release(base);
  EXPECT_EQ(rows_now(story), Rows{});
}

TEST(Pools, ABlockCountsOnlyAsFarAsItsMemoryWasSeen) {
  Story story;
  story.acquire(base, page);
  add_block(story, base - page, MiB);
  add_block(story, base + page - MiB, page);
  EXPECT_EQ(rows_now(story), (Rows{MiB, 19 * MiB, 0}));
}

TEST(Pools, BlocksThatEndWithTheirContextWereNeverReleased) {
  Story story;
  story.acquire(base, page);
  add_block(story, base, MiB);
  story.release(1, Layer::context);
  EXPECT_EQ(story.state().books.front().swept.front().layer, Layer::pooled);
  EXPECT_EQ(story.state().books.front().total, 0);
}

RC_GTEST_PROP(Pools, BlocksAcrossMappedPagesAgreeWithACountOfEachMebibyte, ()) {
  constexpr int pages = 4, slots = pages * page / MiB;
  Story story;
  for (std::uint64_t index = 0; index < pages; ++index) map_page(story, index);
  add_block(story, base, pages * page);
  story.release(base, Layer::pooled);
  std::map<int, int> live;
  for (int left = *rc::gen::inRange(1, 60); left > 0; --left) {
    const int start = *rc::gen::inRange(0, slots), end = start + *rc::gen::inRange(1, std::min(30, slots - start) + 1);
    std::erase_if(live, [&](const auto& block) {
      const bool is_in_the_way = block.first < end && start < block.second;
      if (is_in_the_way) story.release(base + block.first * MiB, Layer::pooled);
      return is_in_the_way;
    });
    if (*rc::gen::inRange(0, 4) == 0) continue;
    live[start] = end;
    add_block(story, base + start * MiB, (end - start) * MiB);
  }
  std::array<Bytes, pages> used{};
  for (const auto& [start, end] : live) {
    for (int slot = start; slot < end; ++slot) used.at(slot * MiB / page) += MiB;
  }
  Rows expected{};
  for (const Bytes bytes : used) {
    expected[0] += bytes;
    expected[bytes != 0 ? 1 : 2] += page - bytes;
  }
  RC_ASSERT(rows_now(story) == expected);

  const std::span events(story.events);
  ledger::Ledger first;
  first.apply(events.first(events.size() / 2));
  ledger::Ledger second(reloaded(first.state()));
  second.apply(events.subspan(events.size() / 2));
  RC_ASSERT(second.state() == story.state());
}

}  // namespace
}  // namespace tallymem::test
