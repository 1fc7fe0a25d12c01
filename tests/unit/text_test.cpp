#include <gtest/gtest.h>

#include "findings/phrases.h"
#include "report/terminal.h"

namespace tallymem::report {
namespace {

TEST(Terminal, ControlCodesAreWrittenOut) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b \x9b"), "\\x9b \\x9b");
}

TEST(Terminal, OtherScriptsAreLeftAlone) { EXPECT_EQ(printable("größe_計算_ě.cu"), "größe_計算_ě.cu"); }

TEST(Terminal, ShorteningKeepsCharactersWhole) {
  EXPECT_EQ(findings::shortened("計算計算計算計算", 20), "計算計算...算");
}

TEST(Terminal, ArgumentsAreQuotedForAShell) {
  const std::string words[] = {"./a-b", "", "it's", "$(x) y"};
  EXPECT_EQ(shell_words(words), "./a-b '' 'it'\\''s' '$(x) y'");
}

TEST(Sizes, HaveThreeFigures) {
  EXPECT_EQ(findings::size_text(0.0), "0 B");
  EXPECT_EQ(findings::size_text(1023.0), "1023 B");
  EXPECT_EQ(findings::size_text(1048575.0), "1.00 MiB");
  EXPECT_EQ(findings::size_text(-1536.0), "-1.50 KiB");
  EXPECT_EQ(findings::size_text(9888.0 * 1048576), "9.66 GiB");
}

TEST(Sizes, AnErrorThatExceedsItsEstimateIsGivenAsABound) {
  constexpr std::int64_t sample = 256 << 10;
  EXPECT_EQ(findings::size_text(ledger::Amount{sample, 1, sample * sample}), "about 256 KiB (at most 2.03 MiB)");
  EXPECT_EQ(findings::size_text(ledger::Amount{400 * sample, 1, 400 * sample * sample}), "about 100 MiB (±14%)");
}

}  // namespace
}  // namespace tallymem::report
