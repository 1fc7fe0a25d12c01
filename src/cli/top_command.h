#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tallymem::cli {

struct TopOptions {
  /// Empty for the newest trace in the current folder.
  std::filesystem::path folder;
  double interval = 1;
  bool once = false;
};

/// Returns the exit status. Throws `Error`, or `UsageError` for an option that is wrong.
int top_command(const TopOptions& options);

}  // namespace tallymem::cli
