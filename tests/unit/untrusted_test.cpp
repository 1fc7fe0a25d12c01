// Events and names that no recorder writes, one for each kind of fault that they used to cause.
#include "diagnosed.h"
#include "findings/suppressions.h"
#include "ledger/pool_map.h"
#include "ledger/soundness.h"
#include "report/terminal.h"
#include "trace/error.h"
#include "trace/event_reader.h"
#include "trace/limits.h"

namespace tallymem::test {
namespace {

using Untrusted = Diagnosed;

TEST(Arithmetic, IsDefinedForAnyNumbers) {
  EXPECT_EQ(quotient(7, 2), 3);
  EXPECT_EQ(quotient(7, 0), 0);
  EXPECT_EQ(quotient(INT64_MIN, -1), 0);
  EXPECT_FALSE(divides(0, 7));
  EXPECT_EQ(whole_number<std::int64_t>(1e300), INT64_MAX);
  EXPECT_EQ(whole_number<std::int64_t>(-1e300), INT64_MIN);
  EXPECT_EQ(whole_number<std::uint64_t>(-2.5), 0U);
  EXPECT_EQ(whole_number<std::int64_t>(std::nan("")), 0);
}

TEST(Terminal, NoBytesMakeAControlOfTheSecondSet) {
  EXPECT_EQ(report::printable("\xff\x9b \xe0\x82\x9b \xc2"), "\\xff\\x9b \\xe0\\x82\\x9b \\xc2");
  EXPECT_EQ(report::printable("a\xe2\x80\xaez"), "a?z");  // NOLINT(misc-misleading-bidirectional)
}

TEST(Suppressions, TheLongestLineOfBlanksIsRead) {
  std::string text;
  const std::string pattern = "at" + std::string(4000, ' ') + "x";
  for (int line = 0; line < 200; ++line) text += "leak: " + pattern + "\n";
  EXPECT_EQ(findings::parse_suppressions(text, "known.txt").back().pattern, pattern);
}

TEST_F(Untrusted, KeysThatShareTheirLowBitsDoNotSwellATable) {
  for (std::uint64_t key = 1; key <= 40'000; ++key) tell(trace::Object{.key = trace::ObjectKey{key << 44}});
  EXPECT_EQ(state().objects.size(), 40'000U);
}

TEST_F(Untrusted, AHeldHoldingMayMoveToAnotherSite) {
  tell(trace::Acquire{.key = 8, .bytes = MiB, .layer = Layer::handle, .kind = Kind::buffer});
  tell(trace::Acquire{.key = 9, .parent = 8, .layer = Layer::hold, .kind = Kind::hold});
  tell(trace::Acquire{.key = 4096, .parent = 8, .layer = Layer::mapping, .kind = Kind::mapping});
  tell(trace::Acquire{.key = 4096, .bytes = 64, .parent = 4096, .layer = Layer::pooled, .kind = Kind::tensor});
  release(8, Layer::handle);
  EXPECT_EQ(state().queues.size(), 2U);
}

TEST_F(Untrusted, ASegmentMayEndBeyondTheLastAddress) {
  const std::uint64_t last_page = -4096;
  acquire(last_page, MiB);
  ledger::State odd = state();
  const ledger::SiteId site = odd.holdings.at(0).site;
  odd.sites[site].kind = Kind::fragmented;
  odd.holdings.push_back({.key = last_page, .bytes = 64, .site = site, .layer = Layer::pooled});
  odd.pools = {true, {{last_page, {0, 0, MiB}}}, {{last_page, 1}}};
  ledger::PoolMap map;
  ledger::fill_map(map, odd, 0);
  EXPECT_EQ(map.spans.at(0).blocks.size(), 1U);
}

TEST_F(Untrusted, ASiteMayHaveRoundsAndNoHeights) {
  steps(40, [&](int) { allocate(); });
  ledger::State odd = state();
  odd.sites.push_back({.kind = Kind::array, .rounds = 40});
  ASSERT_TRUE(ledger::is_sound({.state = odd}));
  findings::Origins origins(dictionary, symbols);
  EXPECT_EQ(findings::examine({odd, dictionary, origins}).findings.at(0).kind, "leak");
}

TEST_F(Untrusted, ACheckpointsMappingCannotBeAParent) {
  tell(trace::Acquire{.key = 8, .bytes = MiB, .layer = Layer::handle, .kind = Kind::physical});
  tell(trace::Acquire{.key = 4096, .parent = 8, .layer = Layer::mapping, .kind = Kind::mapping});
  ledger::Checkpoint checkpoint{.state = state()};
  EXPECT_TRUE(ledger::is_sound(checkpoint));
  checkpoint.state.holdings[0].layer = Layer::mapping;
  EXPECT_FALSE(ledger::is_sound(checkpoint));
}

TEST_F(Untrusted, LanesAreLimited) {
  ledger::Checkpoint checkpoint;
  for (std::uint64_t lane = 0; lane < trace::limits::lanes + 3; ++lane) checkpoint.position.lanes.push_back({lane});
  EXPECT_FALSE(ledger::is_sound(checkpoint));
  EXPECT_THROW(trace::EventReader({}, trace::EventReader::Purpose::read, checkpoint.position), BeyondLimit);
}

TEST_F(Untrusted, AKernelsNameIsNotLetSwell) {
  // Each argument is a pair of the one before.
  std::string mangled = "_Z4bomb1PIiiE";
  for (const char before : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    mangled += fmt::format("S_IS{0}_S{0}_E", before);
  dictionary.names[trace::NameId{7}] = mangled;
  make_context(MiB);
  before(MiB);
  tell(trace::Measure{.bytes = 4096 * MiB,
                      .context = primary,
                      .reading = Reading::after_call,
                      .cause = Kind::kernel_stack,
                      .on_device = 1,
                      .name = trace::NameId{7}});
  EXPECT_NE(diagnose().at(0).summary.find("a launch of bomb(...)"), std::string::npos);
}

}  // namespace
}  // namespace tallymem::test
