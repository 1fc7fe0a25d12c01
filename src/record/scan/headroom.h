#pragma once

#include <cstdint>

#include "record/core/text.h"

namespace tallymem::record::scan {

/// How much more memory the process's job can take with no risk to itself, under its cgroups' limits and the machine's.
class Headroom {
 public:
  /// Finds the limits that hold now.
  void find_limits();

  /// Negative once the last tenth of a limit has been reached.
  [[nodiscard]] std::int64_t bytes() const;

  [[nodiscard]] bool has_cgroup_limit() const { return limit_ != 0; }

 private:
  using Folder = Text<512>;

  void find_limit(std::string_view mount, std::string_view path);
  [[nodiscard]] std::int64_t in_cgroup() const;

  /// Of the cgroup with the lowest limit.
  Folder folder_;
  std::uint64_t limit_ = 0;
  bool is_version_2_ = false;
};

}  // namespace tallymem::record::scan
