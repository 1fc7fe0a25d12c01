#include "report/source_lines.h"

#include <fmt/chrono.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "findings/phrases.h"
#include "findings/source_files.h"
#include "trace/file.h"

namespace tallymem::report {
namespace {

constexpr int lines_around = 3;
constexpr std::size_t max_line_bytes = 240;
constexpr std::uint64_t max_file_bytes = 16 << 20;

/// A program can give any file as its code's, and the page may be passed on.
bool is_source(const std::filesystem::path& path) {
  std::error_code error;
  return path.is_absolute() && findings::is_source_ending(std::filesystem::canonical(path, error).extension());
}

bool lies_under(const std::filesystem::path& file, const std::filesystem::path& folder) {
  if (folder.empty()) return false;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(file, error);
  const std::filesystem::path root = std::filesystem::canonical(folder, error);
  return !root.empty() && std::ranges::mismatch(root, real).in1 == root.end();
}

std::vector<std::string> read_lines(const std::string& path) {
  if (!is_source(path)) return {};
  const trace::InputFile file(path);
  std::istringstream text(file.size() <= max_file_bytes ? file.text() : "");
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(findings::shortened(line, max_line_bytes));
  }
  return lines;
}

}  // namespace

SourceLines::SourceLines(const Report& report)
    : allowed_(report.source_folder),
      are_own_(
          std::ranges::all_of(report.runs, [](const Run& run) { return trace::is_own_run(run.folder, run.info); })) {}

std::optional<SourceLines::Excerpt> SourceLines::around(const trace::SourceFrame& frame, const Run& run) {
  if (run.is_shared || frame.line <= 0) return std::nullopt;
  if (!are_own_ && !lies_under(frame.file, allowed_)) {
    has_withheld_ = true;
    return std::nullopt;
  }
  const auto [file, is_new] = files_.try_emplace(frame.file);
  if (is_new) file->second = read_lines(frame.file);
  const auto count = static_cast<int>(file->second.size());
  struct stat status{};
  if (frame.line > count || stat(frame.file.c_str(), &status) != 0) return std::nullopt;
  const int first = std::max(frame.line - lines_around, 1);
  return Excerpt{first,
                 {file->second.begin() + first - 1, file->second.begin() + std::min(frame.line + lines_around, count)},
                 fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(status.st_mtime)) > run.info.started_at};
}

}  // namespace tallymem::report
