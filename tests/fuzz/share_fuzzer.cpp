// The parts are the pieces of a shared file, each named by its form and three characters: its part, image and lane,
// counted from '0'. A part named "jnames" is the names file, and one named "vfile" is the whole shared file.
#include "bundle.h"
#include "cli/analyse.h"
#include "cli/progress.h"
#include "report/json.h"
#include "report/perfetto.h"
#include "report/text.h"
#include "share/unpack.h"
#include "trace/records.h"

namespace tallymem::fuzz {
namespace {

namespace fs = std::filesystem;

enum Choice : std::uint8_t { command, naming, damage, place, mask };

std::string shared_file(const Bundle& bundle) {
  std::string pieces;
  share::Totals totals;
  for (const Part& part : bundle.parts) {
    if (part.name == "vfile") return part.bytes;
    if (part.name.size() != 4) continue;
    std::string bytes = part.form() == Part::ledger ? checkpoint_of(part.bytes) : part.bytes;
    const auto number = [&](std::size_t at) { return static_cast<std::uint32_t>(part.name[at] - '0'); };
    const share::PieceHead head{static_cast<share::Part>(number(1)), number(2), number(3),
                                static_cast<std::uint32_t>(bytes.size())};
    totals.count(head);
    pieces.append(share::bytes_of(head)).append(bytes);
  }
  const std::uint32_t start[] = {0x184d2a50, 40, 0x48534d54, 0x455241, share::container_version, trace::format_version};
  std::string preface = std::string(share::bytes_of(start)).append(share::bytes_of(totals));
  if (std::string& hit = bundle.choice(damage, 16) == 1 ? preface : pieces;
      !hit.empty() && bundle.choice(damage, 8) == 1)
    hit[bundle.choice(place, hit.size())] = static_cast<char>(bundle.choice(mask, 256));
  return preface + compressed(pieces);
}

void try_input(std::string_view input) try {
  const Bundle bundle(input);
  const fs::path scratch = empty_folder();
  append(scratch / "shared", shared_file(bundle));
  fs::create_directory(scratch / "unpacked");
  share::Unpacked unpacked = share::unpack(scratch / "shared", scratch / "unpacked", [](std::uint64_t) {});

  const auto names = std::ranges::find(bundle.parts, "jnames", &Part::name);
  if (names != bundle.parts.end() && bundle.choice(naming, 2) == 0) {
    append(scratch / "names", names->bytes);
    const bool looks_right = share::is_names_file(scratch / "names");
    const share::Names real = share::read_names(scratch / "names");
    if (!looks_right) std::abort();
    for (trace::Run& run : unpacked.runs) share::restore(run, real);
  }

  cli::Progress::silence();
  symbols::Resolver resolver(findings::needs_lines);
  const std::size_t chosen = bundle.choice(command, 4);
  const report::Report report =
      cli::analyse(unpacked.runs, {}, resolver, chosen == 2 ? cli::Histories::with : cli::Histories::without);
  expect_harmless(chosen == 1   ? report::to_json(report)
                  : chosen == 2 ? report::to_perfetto(report)
                                : report::to_text(report, report::Length::everything));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is an answer
}

}  // namespace
}  // namespace tallymem::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tallymem::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
