#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/gate.h"
#include "report/report.h"
#include "trace/allowance.h"

namespace tallymem::cli {

/// As `env` and `timeout` do, so that it stands out from the program's own statuses.
inline constexpr int run_failure_status = 125;

/// Writes one line on standard error.
void say(const std::string& message);

/// Throws `Error` if `file` is one of the `inputs` or of a trace's own files, which writing would destroy.
void check_output(const std::filesystem::path& file, std::span<const std::filesystem::path> inputs);

/// To standard output if `file` is empty or "-". Throws `Error`.
void write_output(const std::string& text, const std::filesystem::path& file);

struct RunOptions {
  std::filesystem::path output;
  trace::HostMode host = trace::HostMode::sampled;
  std::uint64_t max_trace = trace::default_max_trace;
  std::vector<std::string> command;
};
/// Throws `Error`.
std::uint64_t parse_max_trace(const std::string& text);

[[noreturn]] void run_command(const RunOptions& options, const Gate& gate);

struct ReportOptions {
  std::vector<std::filesystem::path> folders;
  std::string format = "text";
  std::filesystem::path output;
  report::At at;
  bool all = false;
  std::filesystem::path names;
  /// For the Python module's snapshots, to which other processes do not matter.
  std::optional<int> only_process;
  std::filesystem::path source_folder;
};
std::optional<report::At> parse_at(const std::string& text);
/// Returns the exit status.
int report_command(const ReportOptions& options, const Gate& gate);

struct WhoOptions {
  std::filesystem::path folder;
  std::uint64_t address = 0;
  std::string format = "text";
};
std::optional<std::uint64_t> parse_address(std::string_view text);
void who_command(const WhoOptions& options);

/// Returns the exit status: 0 unless tallymem itself cannot record here.
int doctor_command();

/// The program that `doctor` records: makes a context and one allocation. Writes what stopped it, if anything, to a
/// file.
void probe_command(const std::filesystem::path& obstacle);
inline constexpr std::size_t probe_bytes = 8 << 20;

}  // namespace tallymem::cli
