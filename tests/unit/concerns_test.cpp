#include <gtest/gtest.h>

#include "cli/gate.h"
#include "ledger/residence.h"
#include "report/concerns.h"
#include "report/html.h"
#include "report/text.h"

namespace tallymem::report {
namespace {

struct Headline : testing::Test {
  static constexpr Bytes mebibyte = 1 << 20;
  Report report;

  Headline() {
    report.runs.push_back({.info = {.command = {"./server"}, .ended = 1'000'000'000, .exit_status = 0}});
    Process& process = report.processes.emplace_back();
    process.image.ending = trace::Ending::exit;
    process.image.header.exited = 1;
    process.image.header.host.mode = trace::HostMode::sampled;
  }

  /// With no site if `line` is 0.
  findings::Finding& add(const std::string& kind, findings::Severity severity, Bytes bytes, int line) {
    findings::Finding finding{.kind = kind,
                              .severity = severity,
                              .space = trace::Space::host,
                              .amount = {bytes, 1},
                              .summary = "a pile",
                              .evidence = {"It gains 2 MiB a request.", "`sessions` holds it."},
                              .remedy = "Bound `sessions`.",
                              .processes = {0}};
    trace::SourceFrame frame;
    frame.file = "/src/server.py";
    frame.line = line;
    if (line != 0) finding.origin.stack = finding.origin.own = {frame};
    return report.findings.emplace_back(std::move(finding));
  }

  findings::Finding& add_rise(Bytes bytes, int line) { return add("rising", findings::Severity::note, bytes, line); }

  [[nodiscard]] cli::Gate::Ruling ruling(const std::string& kinds) const {
    cli::Gate gate;
    gate.fail_on(kinds);
    return gate.rule_on(report);
  }
};

TEST(Unexplained, IsNotABlockThatWasReplacedWhileTheCensusWasTaken) {
  ledger::State state;
  state.host.most_allocated = 100;
  ledger::Heights& counts = state.sites.emplace_back().counts;
  const ledger::Residence census{
      .time = 1, .figure = 100, .allocated = 100, .rows = {{ledger::Kind::untouched, -60}}, .untouched = {{0, {60}}}};
  counts.rises = 1;
  counts.made = 2;
  EXPECT_EQ(surely_unexplained(census, state), 60);
  counts.made = 50;
  EXPECT_EQ(surely_unexplained(census, state), 0);
  state.host.exit_began = census.time;
  EXPECT_EQ(surely_unexplained(census, state), 60);
}

TEST_F(Headline, NotesOnWhatIsHeldLeaveThePromise) {
  add("unfreed", findings::Severity::note, 900 * mebibyte, 3);
  EXPECT_EQ(verdict_text(report), "No problem found. ");
  EXPECT_TRUE(ruling("all,rising,unseen").lines.empty());
}

TEST_F(Headline, ARiseTakesThePlaceOfThePromise) {
  add_rise(1741 * mebibyte, 12);
  EXPECT_EQ(verdict_text(report), "Still rising at the end: 1.70 GiB at server.py:12. ");
  add_rise(2355 * mebibyte, 40);
  EXPECT_EQ(verdict_text(report), "Still rising at the end: 4 GiB in 2 places, the most at server.py:40. ");
}

TEST_F(Headline, ARiseIsOnTheFirstScreenAfterAnyNumberOfProblemsAndNotes) {
  for (int line = 1; line <= 5; ++line) add("leak", findings::Severity::problem, 900 * mebibyte, line);
  for (int line = 1; line <= 9; ++line) add("unfreed", findings::Severity::note, 800 * mebibyte, line);
  add_rise(64 * mebibyte, 12);
  const std::string text = to_text(report, Length::one_screen);
  EXPECT_NE(text.find("5 problems. Still rising at the end: 64 MiB at server.py:12."), std::string::npos) << text;
  EXPECT_NE(text.find("4. Rising: a pile\n   at server.py:12\n   It gains 2 MiB a request.\n   `sessions` holds it.\n"
                      "   Bound `sessions`.\n"),
            std::string::npos)
      << text;
  put_gravest_first(report.findings);
  EXPECT_EQ(report.findings[5].kind, "rising");
}

TEST_F(Headline, ARiseNeedsNoSiteAndIsToldOnce) {
  add_rise(200 * mebibyte, 0).space = trace::Space::device;
  EXPECT_EQ(verdict_text(report), "Still rising at the end: 200 MiB. ");
  const std::string text = to_text(report, Length::one_screen);
  EXPECT_NE(text.find("1. Rising: a pile\n   It gains"), std::string::npos) << text;
  EXPECT_EQ(text.find("a pile"), text.rfind("a pile")) << text;
}

TEST_F(Headline, ThePageHasARiseAmongItsFindings) {
  add_rise(200 * mebibyte, 12);
  EXPECT_NE(to_html(report).find(R"("isRising":true)"), std::string::npos);
}

TEST_F(Headline, ARiseClosesTheGateOnlyIfItIsNamed) {
  add_rise(200 * mebibyte, 12);
  EXPECT_FALSE(ruling("all").is_closed);
  EXPECT_FALSE(ruling("growth").is_closed);
  EXPECT_TRUE(ruling("leak, Rising").is_closed);
  EXPECT_EQ(ruling("rising").lines, std::vector<std::string>{"--fail-on: 1 rising finding, so the status is 86."});
}

TEST_F(Headline, AFewLostBytesAreToldCalmlyUnlessOnlyTheExitLostThem) {
  findings::Finding& note = add("unfreed", findings::Severity::note, 72, 3);
  note.lost = note.amount;
  EXPECT_EQ(verdict_text(report), "Only 72 B was lost at server.py:3. ");
  note.loss = findings::Loss::at_exit;
  EXPECT_EQ(verdict_text(report), "No problem found. ");
}

TEST_F(Headline, AFailedCallThatNoFindingTellsOfIsCounted) {
  report.processes[0].failures.push_back({{.is_request = true, .count = 2, .reason = trace::Reason::rejected}});
  EXPECT_EQ(verdict_text(report), "2 calls failed. ");
}

TEST_F(Headline, AFullStackTableIsSaidBesideProblemsAndByTheGate) {
  report.processes[0].blind_spots = {{BlindSpot::Cause::full_stack_table}};
  add("leak", findings::Severity::problem, mebibyte, 3);
  EXPECT_TRUE(verdict_text(report).starts_with("1 problem. The table of stacks was full"));
  EXPECT_FALSE(ruling("growth").is_closed);
  EXPECT_NE(ruling("growth").lines.at(0).find("The table of stacks was full"), std::string::npos);
  EXPECT_TRUE(ruling("unseen").is_closed);
}

}  // namespace
}  // namespace tallymem::report
