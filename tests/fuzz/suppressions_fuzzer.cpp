// The input is a file of suppressions, which is then applied.
#include "bundle.h"
#include "findings/suppressions.h"
#include "report/page.h"
#include "trace/error.h"

namespace tallymem::fuzz {
namespace {

/// One has the input's last line for all its names, so that a pattern meets names as odd as itself.
std::vector<findings::Finding> findings_for(std::string_view text) {
  const std::string name(text.substr(text.rfind('\n') + 1, 256));
  const trace::SourceFrame usual{{"ns::Buf<float>::grow", "/home/a/buf.h", 12}, "/home/a/libmesh.so.2", 8};
  const trace::SourceFrame odd{{name, name, 1}, name};
  return {{.kind = "leak", .owner = "cuFFT plan", .origin = {{usual}, {usual}, "cuFFT"}, .call = "cufftPlan2d"},
          {.kind = "growth", .owner = name, .origin = {{odd}, {odd}, name}, .other_origins = {{{usual}}}},
          {.kind = "idle", .origin = {{odd, usual}, {usual}}, .has_more_origins = true}};
}

void apply(std::string_view text) try {
  report::Report report{.findings = findings_for(text)};
  report.unused_suppressions = findings::parse_suppressions(text, "known.txt");
  report.suppressed = findings::suppress(report.findings, report.unused_suppressions);
  if (report.suppressed.size() + report.findings.size() != findings_for(text).size()) std::abort();
  report.suppressed.clear();  // to print one takes a process
  expect_harmless(report::suppressions_text(report, {.notes = report::all}));
} catch (const Error& error) {
  expect_harmless(report::printable(error.what()));
}

}  // namespace
}  // namespace tallymem::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tallymem::fuzz::apply({reinterpret_cast<const char*>(data), size});
  return 0;
}
