#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace tallymem::run {

/// The memory cgroup of a process, of either version, and the limit that it is under.
class Cgroup {
 public:
  /// From the text of /proc/PID/cgroup and of /proc/self/mountinfo.
  Cgroup(std::string_view membership, std::string_view mounts);

  struct Use {
    /// What cannot be dropped to make room: anonymous and shared memory.
    std::uint64_t bytes;
    std::uint64_t limit;
  };
  /// Of the cgroup with the lowest limit, among it and those above it. Nothing if none has one.
  [[nodiscard]] std::optional<Use> use() const;

  [[nodiscard]] bool exists() const;

  /// How many of its processes the kernel has killed for want of memory. Nothing once the cgroup is gone.
  [[nodiscard]] std::optional<std::uint64_t> kills() const;

 private:
  /// Its own first.
  std::vector<std::filesystem::path> folders_;
  bool is_version_2_ = false;
};

/// The same count, for the whole machine.
std::uint64_t machine_kills();

/// What Slurm allows the job on this host, which it may enforce with no cgroup. 0 if it says nothing.
std::uint64_t scheduler_limit();

}  // namespace tallymem::run
