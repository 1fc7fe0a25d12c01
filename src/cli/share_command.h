#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tallymem::cli {

struct ShareOptions {
  std::vector<std::filesystem::path> folders;
  std::filesystem::path output;
  /// Empty for a name beside `output`.
  std::filesystem::path names;
  bool list = false;
};

/// Returns the exit status. Throws `Error`, or `UsageError` for an option that is wrong.
int share_command(const ShareOptions& options);

}  // namespace tallymem::cli
