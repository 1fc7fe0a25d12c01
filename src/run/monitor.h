#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "nvml/nvml.h"
#include "run/census_taker.h"
#include "run/job_limit.h"
#include "symbols/resolver.h"
#include "trace/dictionary.h"
#include "trace/folder.h"

namespace tallymem::run {

trace::Nanoseconds now();

/// Watches a run's processes from outside, and adds to their folders the driver's figure, the resident size, censuses,
/// and what the job's limit on memory did to them.
class Monitor {
 public:
  /// Make it before the program starts.
  Monitor(std::filesystem::path run, symbols::Resolver& resolver);

  void poll();

  /// Call when the program has ended, which it may have done before it was ever seen.
  void finish();

  /// On processes of the run that used a GPU without the recorder seeing it.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  /// A series is written when it changes, and now and then to show that the process lives.
  struct Series {
    std::int64_t value = trace::no_figure;
    trace::Nanoseconds written = 0;
    bool repeat = false;
    bool is_due(const trace::Measure& sample);
  };

  struct Watched {
    trace::Image image;
    trace::Dictionary dictionary;
    std::map<trace::DeviceId, Series> figures;
    Series resident;
    Series resident_peak;
    Series job_memory;
    CensusTaker census;
    std::string membership;
    /// Anonymous and shared memory.
    std::uint64_t lasting = 0;
  };

  /// A cgroup as this poll found it.
  struct Group {
    Cgroup cgroup;
    std::optional<Cgroup::Use> use;
    std::optional<std::uint64_t> kills;
    trace::Nanoseconds last_kill = 0;
  };

  void find_images();
  /// False once the process has ended.
  bool sample(Watched& watched);
  void find_cgroup(Watched& watched) const;
  Group& group_of(const std::string& membership);
  void count_kills();
  [[nodiscard]] std::optional<Cgroup::Use> job_use(const Watched& watched);
  void note_end(const Watched& watched);
  void find_unseen_users();
  const nvml::Library* library();

  std::filesystem::path run_;
  symbols::Resolver& resolver_;
  std::set<std::filesystem::path> known_;
  std::map<int, Watched> watched_;       // by process id
  std::map<std::string, Group> groups_;  // by membership
  std::string own_membership_;
  std::uint64_t machine_kills_ = machine_kills();
  trace::Nanoseconds last_poll_ = now();
  trace::Nanoseconds last_slow_poll_ = now();
  bool is_slow_poll_ = false;
  std::uint64_t scheduler_limit_ = scheduler_limit();
  std::uint64_t proportional_ = 0;
  trace::Nanoseconds proportional_at_ = 0;
  std::optional<int> nvml_status_;
  nvml::Library library_;
  std::vector<nvml::Process> room_{nvml::max_processes};
  trace::Nanoseconds last_search_ = now();
  std::set<unsigned> suspects_;
  std::set<std::string> unseen_;
};

}  // namespace tallymem::run
