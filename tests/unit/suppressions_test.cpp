#include "findings/suppressions.h"

#include <gtest/gtest.h>

namespace tallymem::findings {
namespace {

bool suppresses(const std::string& entry, const std::string& function = "ns::Buf<float>::grow") {
  std::vector<Finding> findings{{.kind = "growth", .owner = "cuFFT plan"}};
  findings[0].origin.stack = {{{function, "/home/a/buf.h", 12}, "/home/a/libmesh.so.2", 8}};
  std::vector<Suppression> entries = parse_suppressions(entry, "known.txt");
  return suppress(findings, entries).size() == 1;
}

TEST(Suppressions, NamesMayBeTypedOrPastedAsOtherToolsPrintThem) {
  for (const char* pattern : {"Buf::grow", "ns::Buf::*", "Buf<float>::grow()", "ns::Buf::grow(int) const",
                              "libmesh.so.2.1", "cuFFT plan (16384 x 16384, C2C)", "buf.h:12:5"}) {
    EXPECT_TRUE(suppresses(std::string("growth: ") + pattern)) << pattern;
  }
  EXPECT_TRUE(suppresses("growth: (anonymous namespace)::hidden()", "(anonymous namespace)::hidden"));
  EXPECT_TRUE(suppresses("growth: Buf::operator()", "Buf<int>::operator()"));
}

TEST(Suppressions, APartOfANameIsNotEnough) {
  for (const char* pattern : {"row", "Buf", "uf.h", "buf.h:1", "mesh.so"}) {
    EXPECT_FALSE(suppresses(std::string("growth: ") + pattern)) << pattern;
  }
}

TEST(Suppressions, KindsMayBeSeparatedByBlanks) {
  EXPECT_TRUE(suppresses("leak growth: grow"));
  EXPECT_TRUE(suppresses("leak growth idle: grow"));
  EXPECT_TRUE(suppresses("growth leak::fill", "leak::fill"));
  EXPECT_FALSE(suppresses("leak idle: grow"));
}

}  // namespace
}  // namespace tallymem::findings
