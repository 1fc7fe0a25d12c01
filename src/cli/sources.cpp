#include "cli/sources.h"

#include <algorithm>
#include <utility>

#include "cli/progress.h"
#include "share/scratch.h"
#include "share/unpack.h"

namespace tallymem::cli {
namespace {

namespace fs = std::filesystem;

fs::path temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

share::Unpacked unpack(const fs::path& file, const share::Scratch& scratch) {
  Progress progress("unpacking", trace::InputFile(file).size());
  return share::unpack(file, scratch.path(), [&](std::uint64_t bytes) { progress.advance(bytes); });
}

}  // namespace

Sources::Sources(std::span<const fs::path> paths, const fs::path& names) {
  std::vector<fs::path> files, folders;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    (fs::is_regular_file(path, ignored) ? files : folders).push_back(path);
  }
  if (!folders.empty()) runs_ = trace::open_runs(folders);
  if (!names.empty() && files.empty())
    throw UsageError("--names is for a shared file. A trace folder has its real names.");
  const share::Names real = names.empty() ? share::Names{} : share::read_names(names);

  std::string id;
  for (const fs::path& file : files) {
    unpacked_.push_back(std::make_shared<share::Scratch>(temporary_folder(), "Set TMPDIR to another folder."));
    share::Unpacked shared = unpack(file, *unpacked_.back());
    if (shared.id == id) continue;
    if (!std::exchange(id, shared.id).empty()) {
      throw Error(
          "{} and {} cannot be read together, since each has stand-ins of its own. Give all the folders to "
          "one `tallymem share`.",
          files.front().string(), file.string());
    }
    for (trace::Run& run : shared.runs) {
      if (!names.empty() && shared.id == real.share) share::restore(run, real);
      runs_.push_back(std::move(run));
    }
  }
  if (!names.empty() && id != real.share) {
    throw Error("{} belongs to another share than {}. Each `tallymem share` writes a names file of its own.",
                names.string(), files.front().string());
  }
  if (paths.size() > 1)
    std::ranges::stable_sort(runs_, {},
                             [](const trace::Run& run) { return std::pair(run.info.started_at, run.info.started); });
}

}  // namespace tallymem::cli
