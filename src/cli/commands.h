#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "report/report.h"

namespace tallymem::cli {

/// Writes one line on standard error.
void say(const std::string& message);

struct RunOptions {
  std::filesystem::path output;
  std::vector<std::string> command;
};
[[noreturn]] void run_command(const RunOptions& options);

struct ReportOptions {
  std::vector<std::filesystem::path> folders;
  std::string format = "text";
  std::filesystem::path output;
  report::At at;
  bool all = false;
};
std::optional<report::At> parse_at(const std::string& text);
void report_command(const ReportOptions& options);

/// Returns the exit status: 0 unless tallymem itself cannot record here.
int doctor_command();

/// The program that `doctor` records: makes a context and one allocation. Writes what stopped it, if anything, to a
/// file.
void probe_command(const std::filesystem::path& obstacle);
inline constexpr std::size_t probe_bytes = 8 << 20;

}  // namespace tallymem::cli
