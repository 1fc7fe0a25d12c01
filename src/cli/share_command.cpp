#include "cli/share_command.h"

#include <fmt/ranges.h>

#include "cli/analyse.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/sources.h"
#include "findings/phrases.h"
#include "report/terminal.h"
#include "share/likeness.h"
#include "share/pack.h"
#include "share/scratch.h"
#include "trace/event_reader.h"

namespace tallymem::cli {
namespace {

namespace fs = std::filesystem;
using findings::counted;

constexpr std::size_t max_differences = 5;

/// Where a file that is written to `path` comes to lie.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path whole = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw Error("cannot write {}: {}.", path.string(), error.message());
  return whole;
}

void check_target(const fs::path& path, std::span<const trace::Run> runs, bool (*is_replaceable)(const fs::path&)) {
  if (path == "-") throw UsageError("`share` writes files, not standard output. Give a file's name.");
  const fs::path whole = resolved(path);
  for (const trace::Run& run : runs) {
    const fs::path folder = fs::canonical(run.folder);
    if (std::ranges::mismatch(folder, whole).in1 == folder.end())
      throw Error("{} is within the run {}. Choose a place outside it.", path.string(), run.folder.string());
  }
  if (fs::is_directory(whole) || !whole.has_filename())
    throw Error("{} is a folder. Give a file's name.", path.string());
  if (fs::exists(whole) && !(fs::is_regular_file(whole) && (fs::is_empty(whole) || is_replaceable(whole))))
    throw Error("{} exists, and is not what `share` would write there. Remove it, or choose another name.",
                path.string());
}

void move_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (fs::rename(from, resolved(to), error); error) throw Error("cannot write {}: {}.", to.string(), error.message());
}

/// The file that they belong to may have been sent, and only they can read its stand-ins. Returns where they went.
fs::path set_aside(const fs::path& names) {
  if (!fs::exists(names) || fs::is_empty(names)) return {};
  for (int number = 1;; ++number) {
    fs::path aside = fmt::format("{}.{}", names.string(), number);
    if (fs::exists(fs::symlink_status(aside))) continue;
    move_file(resolved(names), aside);
    return aside;
  }
}

share::Packed pack(std::span<const trace::Run> runs, const fs::path& file, const fs::path& name,
                   symbols::Resolver& resolver) {
  Progress progress("packing");
  for (const trace::Run& run : runs) {
    if (runs.size() > 1) resolver.learn(run);
    for (const trace::Image& image : run.images) progress.extend(trace::recorded_bytes(image));
  }
  for (;;) {
    try {
      share::ContainerWriter output(file, name);
      return share::pack(
          runs, output, [&](const trace::Run& run) { return resolver.complete(run); },
          [&](std::uint64_t bytes) { progress.advance(bytes); });
    } catch (const share::Overtaken&) {
      continue;  // the tries end once the checkpoints have passed the horizon
    }
  }
}

bool is_running(std::span<const trace::Run> runs) {
  return std::ranges::any_of(runs, [](const trace::Run& run) {
    return std::ranges::count(run.images, trace::Ending::running, &trace::Image::ending) != 0;
  });
}

std::string said(const std::string& sentence) { return report::paragraph(sentence, 2); }

std::string comparison(std::vector<findings::Finding> real, std::vector<findings::Finding> shown,
                       const share::Inventory& inventory) {
  const std::size_t all = real.size();
  share::Likeness(inventory).drop_pairs(real, shown);
  if (real.empty() && shown.empty()) {
    return said(all == 0 ? "Checked: it gives no finding, and nor does the trace."
                         : fmt::format("Checked: it gives the same {} as the trace.", counted(all, "finding")));
  }
  std::string text =
      said("Warning: its findings are not all the same as the trace's. Compare the two reports before you send it.");
  for (const auto& [where, left] :
       {std::pair("the trace", std::span(real)), std::pair("the shared file", std::span(shown))}) {
    for (const findings::Finding& finding : left.first(std::min(left.size(), max_differences)))
      text += "  " + report::paragraph(fmt::format("Only in {}: {}: {}", where, finding.kind, finding.summary), 4);
  }
  return text;
}

std::string check(std::span<const trace::Run> runs, const fs::path& file, const fs::path& names,
                  const share::Inventory& inventory, symbols::Resolver& resolver) try {
  const auto findings_in = [&](std::span<const trace::Run> those) { return analyse(those, {}, resolver).findings; };
  std::vector<findings::Finding> shown = findings_in(Sources({&file, 1}).runs());
  // A running job has gone on since, so what was taken of it stands for it, with its real names.
  return comparison(is_running(runs) ? findings_in(Sources({&file, 1}, names).runs()) : findings_in(runs),
                    std::move(shown), inventory);
} catch (const Error& error) {
  std::string why = error.what();
  if (const std::size_t at = why.find(file.string()); at != std::string::npos)
    why.replace(at, file.string().size(), "the file");
  return said("Warning: its findings could not be checked: " + why);
}

std::string plural(std::size_t count, const std::string& kind) {
  if (kind.ends_with("ss")) return fmt::format("{} {}{}", count, kind, count == 1 ? "" : "es");
  if (kind.ends_with('y') && kind != "key" && count != 1)
    return fmt::format("{} {}ies", count, kind.substr(0, kind.size() - 1));
  return counted(count, kind == "arguments" ? "argument list" : kind == "types" ? "type list" : kind);
}

std::string kept_text(const share::Inventory& inventory, bool in_full) {
  std::vector<std::string> counts;
  std::string list;
  for (const auto& [what, texts] : inventory.kept) {
    counts.push_back(plural(texts.size(), what));
    list += fmt::format("\n{}:\n", counts.back());
    for (const std::string& text : texts) list += "  " + report::printable(text) + "\n";
  }
  return in_full ? list : findings::listed(counts);
}

std::string account(const share::Inventory& inventory, bool in_full) {
  std::vector<std::string> replaced;
  replaced.reserve(inventory.replaced.size());
  for (const auto& [kind, numbers] : inventory.replaced) replaced.push_back(plural(numbers.size(), kind));
  return said(fmt::format("Kept: sizes, times, addresses, process ids and line numbers, and the public parts of {}.{}",
                          kept_text(inventory, false), in_full ? "" : " --list prints each.")) +
         said(fmt::format("Replaced by stand-ins: {}.", findings::listed(replaced))) +
         said("Dropped: everything else. It has no source code, environment or contents of memory.");
}

}  // namespace

int share_command(const ShareOptions& options) {
  const fs::path& output = options.output;
  if (output.empty()) throw UsageError("give -o the name of the file to write.");
  const fs::path names = options.names.empty() ? fs::path(output.string() + ".private-names.json") : options.names;
  for (const fs::path& folder : options.folders) {
    if (share::is_shared_file(folder)) throw Error("{} is a shared file already. Send it as it is.", folder.string());
  }
  const std::vector<trace::Run> runs = trace::open_runs(options.folders);
  check_target(output, runs, share::is_shared_file);
  if (resolved(names) == resolved(output)) throw UsageError("--names must be another file than the one to share.");
  check_target(names, runs, share::is_names_file);

  const share::Scratch for_output(resolved(output).parent_path(), "Choose another place with -o.");
  const share::Scratch for_names(resolved(names).parent_path(), "Choose another place with --names.");
  const fs::path draft = for_output.path() / "shared", names_draft = for_names.path() / "names";
  symbols::Resolver resolver(findings::needs_lines);
  const share::Packed packed = pack(runs, draft, output, resolver);
  share::write_names(names_draft, packed.inventory.names);

  const std::string verdict = check(runs, draft, names_draft, packed.inventory, resolver);

  const auto size = static_cast<ledger::Bytes>(fs::file_size(draft));
  const fs::path earlier = set_aside(names);
  move_file(names_draft, names);
  move_file(draft, output);

  std::string text = options.list ? kept_text(packed.inventory, true).substr(1) + "\n" : "";
  text += fmt::format("Send this one: {} ({}; {} of {}{})\n", report::printable(output.string()),
                      findings::size_text(size), counted(packed.events, "event"),
                      plural(packed.totals.images, "process"), is_running(runs) ? ", so far" : "");
  text += fmt::format("Keep this one: {} (the real names, for `report --names`)\n", report::printable(names.string()));
  if (!earlier.empty())
    text += fmt::format("The names of the earlier share are now in {}\n", report::printable(earlier.string()));
  write_output(text + "\n" + account(packed.inventory, options.list) + verdict, {});
  return 0;
}

}  // namespace tallymem::cli
