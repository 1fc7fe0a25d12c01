#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run/clock.h"
#include "run/job_limit.h"
#include "trace/format.h"

namespace tallymem::run {

/// Follows the limits on memory that a run's processes are under, and the kills that the kernel makes at them.
class JobWatch {
 public:
  /// Make it before the program starts.
  JobWatch();

  /// Call at the start of each poll.
  void refresh();

  /// Call for a process that no signal is ending, with the text of its /proc/PID/status. Gives what its job uses, if
  /// that has a limit.
  std::optional<trace::Measure> see(const trace::ImageHeader& process, std::string_view status);

  /// Call for a process that has ended, seen or not, or is watched no longer. Gives what to add to its samples about a
  /// kill by the kernel.
  std::vector<trace::Measure> end(const trace::ImageHeader& process);

 private:
  struct Member {
    std::string membership;
    /// Anonymous and shared memory.
    std::uint64_t lasting = 0;
    /// When it was last known to be unharmed, and its job's use then.
    trace::Nanoseconds seen = 0;
    std::optional<trace::Measure> job_memory;
  };

  /// The kernel tells how many processes it killed, and not which.
  struct Kills {
    trace::Nanoseconds noticed = 0;
    std::uint64_t count = 0;
    /// No process that was smaller than this was among them.
    std::uint64_t least_victim = 0;

    [[nodiscard]] bool may_have_hit(const Member& member) const;
  };

  struct Group {
    Cgroup cgroup;
    std::optional<Cgroup::Use> use;
    std::optional<std::uint64_t> total_kills;
    trace::Nanoseconds read_at = 0;
    Kills last;

    std::optional<Cgroup::Use> current_use();
  };

  Member& member(const trace::ImageHeader& process);
  Group& group_of(const std::string& membership);
  std::optional<Cgroup::Use> job_use(const Member& member);
  void count_kills();
  [[nodiscard]] Kills with_more(const Kills& earlier, std::uint64_t count, const std::string& membership) const;

  std::map<std::pair<int, std::uint64_t>, Member> members_;  // by process id and start
  std::map<std::string, Group> groups_;                      // by membership
  std::string own_membership_;
  std::uint64_t machine_kills_ = machine_kills();
  trace::Nanoseconds last_slow_poll_ = now();
  bool is_slow_poll_ = false;
  std::uint64_t scheduler_limit_ = scheduler_limit();
  std::uint64_t proportional_ = 0;
  trace::Nanoseconds proportional_at_ = 0;
};

}  // namespace tallymem::run
