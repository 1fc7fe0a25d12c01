#include "record/core/intern.h"

#include <gtest/gtest.h>

#include <vector>

namespace tallymem::test {
namespace {

TEST(Intern, AnIdIsNotUsedBeforeItsEntryIsWrittenThoughItsFirstWriterIsHeldUp) {
  static constinit record::InternTable<512> table;
  constexpr std::uint64_t hash = ~std::uint64_t{7};
  std::vector<std::uint32_t> entries;
  const auto write = [&](std::uint32_t id) { entries.push_back(id); };
  const std::uint32_t first = table.intern(hash, [&](std::uint32_t id) {
    EXPECT_EQ(table.intern(hash, write), id);
    EXPECT_EQ(entries, std::vector{id});
  });
  EXPECT_EQ(table.intern(hash, write), first);
  EXPECT_EQ(entries.size(), 1);
}

}  // namespace
}  // namespace tallymem::test
