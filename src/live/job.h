#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "live/follower.h"
#include "live/supplies.h"

namespace tallymem::live {

/// Follows the runs in a trace folder, and each of their processes. Runs that were over before those began are left
/// out.
class Job {
 public:
  /// It stays `lag` behind the processes, by which time nearly every call that is in progress has ended.
  Job(std::filesystem::path folder, Nanoseconds lag) : folder_(std::move(folder)), lag_(lag) {}

  /// Looks for what is new, or goes on reading it. False if the deadline came first. Throws `Error`.
  bool update(Clock::time_point deadline);

  /// Of an update that has not finished.
  [[nodiscard]] std::uint64_t bytes_read() const;
  [[nodiscard]] std::uint64_t bytes_recorded() const;

  [[nodiscard]] bool has_started() const { return !runs_.empty(); }
  /// As of the last update, which must have finished.
  [[nodiscard]] View view() const;
  /// What to give `report` for these runs and no others.
  [[nodiscard]] std::vector<std::string> folders() const;

 private:
  struct Member {
    Process process;
    /// None once the process has ended and its accounts are final.
    std::unique_ptr<Follower> follower;
    bool is_complete = true;
    std::uint64_t bytes_read = 0;
  };

  void look();
  void choose(std::vector<trace::Run>& runs);
  void learn_baselines(const trace::Run& run, const trace::Image& image);
  void read(const trace::Run& run, const trace::Image& image, Clock::time_point deadline);
  [[nodiscard]] std::string headline() const;

  std::filesystem::path folder_;
  Nanoseconds lag_;
  std::vector<trace::Run> runs_;
  /// Once it is chosen, a run is followed to the end.
  std::map<std::filesystem::path, bool> is_chosen_;
  std::optional<Clock::time_point> lifeless_since_;
  bool has_ended_ = false;

  /// By host and UUID, the least that a process which has ended found in use on a device. What a later process found
  /// may have been that one's.
  std::map<std::pair<std::string, std::string>, std::uint64_t> baselines_;
  std::set<std::filesystem::path> gone_;

  FrameNamer namer_;
  std::map<std::filesystem::path, Member> members_;
  /// The images that are shown, and how many of them this update has finished.
  std::vector<std::pair<const trace::Run*, const trace::Image*>> shown_;
  std::size_t finished_ = 0;
  bool is_midway_ = false;
};

}  // namespace tallymem::live
