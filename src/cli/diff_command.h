#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tallymem::cli {

struct DiffOptions {
  /// Each is a trace folder or shared file, and may end in "@" and a moment.
  std::string before;
  std::string after;
  /// The moment of a side that names none, or empty.
  std::string at;
  std::string format = "text";
  std::filesystem::path output;
  std::vector<std::string> fail_above;
  bool all = false;
};

/// Returns the exit status. Throws `Error`, or `UsageError` for an option that is wrong.
int diff_command(const DiffOptions& options);

}  // namespace tallymem::cli
