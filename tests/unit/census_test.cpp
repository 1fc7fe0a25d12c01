#include "census/census.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace tallymem::test {
namespace {

/// Has one mapping, where a thread's heap could be.
struct OneMapping {
  static constexpr std::uint64_t start = 0x7f00'0000'0000, size = 8 << 20;

  std::string flags;
  /// Its first words, if they can be read.
  std::vector<std::uint64_t> words;

  [[nodiscard]] std::size_t smaps(std::size_t offset, std::span<char> room) const {
    const std::string text = fmt::format(
        "{:x}-{:x} rw-p 00000000 00:00 0\nRss: 8192 kB\nPss: 8192 kB\nVmFlags: rd wr {}\n"
        "7ffd00000000-7ffd00021000 rw-p 00000000 00:00 0 [stack]\nVmFlags: rd wr\n",
        start, start + size, flags);
    return text.copy(room.data(), room.size(), std::min(offset, text.size()));
  }

  [[nodiscard]] bool memory(std::uint64_t address, std::span<std::uint64_t> room) const {
    if (address != start || room.size() != words.size()) return false;
    std::ranges::copy(words, room.begin());
    return true;
  }

  [[nodiscard]] static bool page_map(std::uint64_t /*page*/, std::span<std::uint64_t> /*room*/) { return false; }

  [[nodiscard]] trace::Area area() const {
    std::vector<trace::Region> regions;
    const auto room = std::make_unique<census::Room>();
    const auto add = [&](const trace::Region& region) { regions.push_back(region); };
    EXPECT_TRUE(census::Census(*this, *room, trace::Heap::glibc, census::Effort{}, add).take());
    return regions.at(0).area;
  }
};

TEST(Census, AThreadsHeapIsKnownByItsHeaderWhetherOrNotSwapIsReservedForIt) {
  const std::vector<std::uint64_t> header{OneMapping::start + 0x30, 0, OneMapping::size, OneMapping::size};
  EXPECT_EQ((OneMapping{"nr", header}.area()), trace::Area::heap);
  EXPECT_EQ((OneMapping{"ac", header}.area()), trace::Area::heap);
  EXPECT_EQ((OneMapping{"nr", {1, 2, 3, 4}}.area()), trace::Area::anonymous);
}

TEST(Census, OneThatCannotBeReadIsKnownByThatAlone) {
  EXPECT_EQ(OneMapping{"nr"}.area(), trace::Area::heap);
  EXPECT_EQ(OneMapping{"ac"}.area(), trace::Area::anonymous);
}

}  // namespace
}  // namespace tallymem::test
