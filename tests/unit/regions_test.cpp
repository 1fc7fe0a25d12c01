#include "record/scan/regions.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <vector>

void tallymem::record::scan::give_up(trace::Hindrance /*hindrance*/) { std::abort(); }

namespace tallymem::record::scan {
namespace {

template <bool HasNumbers>
bool passes_sieve(const Regions& regions, std::uint64_t word, std::size_t place) {
  std::array<std::uint64_t, 8> line{};
  line.at(place) = word;
  return (regions.sift<HasNumbers>(reinterpret_cast<std::uint64_t>(line.data())) >> 2 * place & 1) != 0;
}

TEST(Regions, EveryAddressInThemPassesTheSieveInEachOfItsForms) {
  std::mt19937_64 random(5);
  for (int layout = 0; layout < 200; ++layout) {
    std::vector<Span> spans{{4096, 8192}, {trace::address_space_bytes - 8192, trace::address_space_bytes - 4096}};
    spans.resize(layout % 3);
    for (int count = layout % 7; count >= 0; --count) {
      const std::uint64_t start = 16 + (random() >> 18);
      spans.push_back({start, start + 1 + (random() >> 29)});
    }
    const auto regions = std::make_unique<Regions>();
    for (const Span span : spans) regions->add(span);
    regions->find_bands();
    for (const Span span : spans) {
      for (const std::uint64_t address : {span.start - 8, span.start, span.end}) {
        const std::size_t place = random() % 8;
        EXPECT_TRUE(regions->has(address) && passes_sieve<false>(*regions, address | random() << 47, place) &&
                    passes_sieve<true>(*regions, (address & 0x3fff'ffff) | address >> 30 << 32, place))
            << address;
      }
    }
  }
}

TEST(Regions, WhatLiesBetweenTheBandsDoesNot) {
  const auto regions = std::make_unique<Regions>();
  for (const std::uint64_t region : {0x2, 0x5555, 0x7f00, 0x7f10})
    regions->add({(region << 32) + 16, (region << 32) + 32});
  regions->find_bands();
  for (const std::uint64_t region : {0x0, 0x3, 0x5554, 0x5556, 0x7eff, 0x7f11})
    EXPECT_FALSE(passes_sieve<false>(*regions, region << 32, 3)) << region;
}

}  // namespace
}  // namespace tallymem::record::scan
