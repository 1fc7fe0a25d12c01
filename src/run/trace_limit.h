#pragma once

#include <sys/types.h>

#include <filesystem>

#include "trace/allowance.h"

namespace tallymem::run {

struct Bound {
  std::uint64_t bytes = trace::default_max_trace;
  /// Makes room in a run, and tells whether it did. It may be killed at any moment.
  bool (*make_room)(const std::filesystem::path& run, trace::Allowance& allowance) = nullptr;
};

/// Gives a run its allowance, and has room made when that is half used. A process of its own does the work each time:
/// whatever befalls it cannot end `run`, and with it the job, and its memory goes back when it is done.
class TraceLimit {
 public:
  /// Throws `Error`.
  TraceLimit(std::filesystem::path run, const Bound& bound);
  TraceLimit(const TraceLimit&) = delete;
  TraceLimit& operator=(const TraceLimit&) = delete;
  ~TraceLimit();

  trace::Allowance& allowance() { return *allowance_; }

  /// Gives the time within which to call it again.
  trace::Nanoseconds poll();

  /// Call when the program has ended.
  void finish();

 private:
  void start_worker();
  void rest();

  std::filesystem::path run_;
  Bound bound_;
  trace::Allowance* allowance_ = nullptr;
  pid_t worker_ = -1;
  /// After work in vain: when to try again, unless the trace has grown to `retry_at_` before.
  trace::Nanoseconds rest_until_ = 0;
  std::uint64_t retry_at_ = 0;
  std::uint64_t images_then_ = 0;
};

}  // namespace tallymem::run
