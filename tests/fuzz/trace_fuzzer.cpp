// The parts are the files of a trace folder, by their paths, and the choices pick a command to run on it.
#include <iostream>
#include <sstream>

#include "bundle.h"
#include "cli/analyse.h"
#include "cli/commands.h"
#include "cli/diff_command.h"
#include "cli/progress.h"
#include "cli/top_command.h"
#include "share/pack.h"
#include "share/unpack.h"
#include "trace/records.h"

namespace tallymem::fuzz {
namespace {

namespace fs = std::filesystem;

enum Choice : std::uint8_t { command, moment, brevity, address };

/// The key of one of its events.
std::uint64_t address_in(const Bundle& bundle) {
  std::vector<std::uint64_t> keys{0};
  for (const Part& part : bundle.parts) {
    for (const std::string& record : records_in(part.form() == Part::events ? part.bytes : ""))
      keys.push_back(trace::decode<trace::Release>(record).key);
  }
  return keys[bundle.choice(address, keys.size())];
}

/// Not by the command, whose scratch folders each take a fork.
void share_and_open(const fs::path& trace, const fs::path& scratch) {
  const auto ignore = [](std::uint64_t) {};
  symbols::Resolver resolver(findings::needs_lines);
  share::ContainerWriter output(scratch / "shared", "shared");
  const share::Packed packed = share::pack(
      trace::open_runs({&trace, 1}), output, [&](const trace::Run& run) { return resolver.complete(run); }, ignore);
  fs::create_directory(scratch / "unpacked");
  share::Unpacked unpacked = share::unpack(scratch / "shared", scratch / "unpacked", ignore);
  for (trace::Run& run : unpacked.runs) share::restore(run, packed.inventory.names);
}

void run_command(const Bundle& bundle, const fs::path& trace, const fs::path& scratch) {
  constexpr const char* formats[] = {"text", "json", "html", "perfetto"};
  constexpr const char* moments[] = {"peak", "end", "failure", "0.5", "peak", "1000"};
  const std::string at = moments[bundle.choice(moment, std::size(moments))];
  const bool all = bundle.choice(brevity, 2) == 0;
  switch (const std::size_t chosen = bundle.choice(command, 12)) {
    case 4:
      return cli::who_command({trace, address_in(bundle), formats[all ? 0 : 1]});
    case 5:
    case 6:
      cli::diff_command({trace.string() + "@0.2", trace, at, formats[chosen - 5], "", {"1000000%"}, all});
      return;
    case 7:
      return share_and_open(trace, scratch);
    case 8:
      cli::top_command({.folder = trace, .once = true});
      return;
    default:
      cli::report_command(
          {{trace}, formats[chosen < 4 ? chosen : 0], "-", cli::parse_at(at).value_or(report::At{}), all}, {});
  }
}

void try_input(std::string_view input) {
  const Bundle bundle(input);
  const fs::path scratch = empty_folder();
  write_trace(bundle, scratch / "trace");
  cli::Progress::silence();
  const std::ostringstream output;
  std::streambuf* const usual = std::cout.rdbuf(output.rdbuf());
  try {
    run_command(bundle, scratch / "trace", scratch);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is an answer
  }
  std::cout.rdbuf(usual);
  // The page's own scripts may have tabs, so of it only the data is judged.
  std::string_view text = output.view();
  if (text.starts_with("<!")) {
    text = text.substr(text.find("{\"at\":"));
    text = text.substr(0, text.find('\n'));
    if (text.find('<') != std::string_view::npos) std::abort();
  }
  expect_harmless(text);
}

}  // namespace
}  // namespace tallymem::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tallymem::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
