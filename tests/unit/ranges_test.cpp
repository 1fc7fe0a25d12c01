#include "record/scan/ranges.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

/// The recorder's own tables have a window of addresses to themselves, which these do not need.
std::uintptr_t tallymem::record::next_place(std::size_t /*bytes*/) { return 0; }

namespace tallymem::record::scan {
namespace {

TEST(Ranges, agree_with_a_table_of_every_address) {
  constexpr std::uint64_t room = 512;
  std::mt19937 random(7);
  Ranges ranges;
  std::array<std::uint32_t, room> owners{};
  for (std::uint32_t step = 1; step < 5000; ++step) {
    const std::uint64_t start = random() % (room - 16), bytes = 1 + random() % 16;
    const std::span<std::uint32_t> part = std::span(owners).subspan(start, bytes);
    std::uint64_t gone = 0;
    ranges.cut(start, bytes, [&](const Range& range) { gone += range.bytes; });
    ASSERT_EQ(gone, bytes - std::ranges::count(part, 0U));
    const bool is_added = random() % 3 != 0;
    ASSERT_TRUE(!is_added || ranges.add({start, bytes, step}));
    std::ranges::fill(part, is_added ? step : 0);

    const std::uint64_t probe = random() % room;
    const Range* found = ranges.overlapping(probe);
    ASSERT_EQ(found != nullptr ? found->unread_uses : 0, owners[probe]);
  }
  std::array<std::uint32_t, room> listed{};
  ranges.for_each([&](const Range& range) { std::fill_n(&listed[range.start], range.bytes, range.unread_uses); });
  EXPECT_EQ(listed, owners);
}

}  // namespace
}  // namespace tallymem::record::scan
