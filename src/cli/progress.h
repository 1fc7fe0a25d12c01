#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace tallymem::cli {

/// Shows how far some work has got, on one line of standard error that is erased when this goes. It draws only on a
/// terminal that has this process in the foreground, and only once the work has taken half a second. Any thread may
/// advance it. Nothing else should write to the terminal while it lives.
class Progress {
 public:
  /// With no total, it shows only the time that has passed.
  explicit Progress(std::string label, std::uint64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::uint64_t done = 1) { done_.fetch_add(done, std::memory_order_relaxed); }

  /// For work that turns up on the way.
  void extend(std::uint64_t more) { total_.fetch_add(more, std::memory_order_relaxed); }

  /// No later meter of this process draws, as when it shares the terminal with other ranks.
  static void silence();

 private:
  void draw_until_done();

  std::string label_;
  std::atomic<std::uint64_t> total_;
  std::atomic<std::uint64_t> done_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool is_over_ = false;
  std::thread painter_;
};

/// Whether the descriptor is a terminal that obeys ANSI sequences.
bool is_capable_terminal(int descriptor);

}  // namespace tallymem::cli
