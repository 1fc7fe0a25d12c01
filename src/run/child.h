#pragma once

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/signal_witness.h"

namespace tallymem::run {

/// Blocks every signal while it lives, and remembers what `run` was given.
struct HeldSignals {
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  sigset_t given_mask{};
  struct sigaction given_child_action{};
};

/// Whether `run` closes its own copies of every descriptor but stderr once the program has them.
enum class Streams { handed_over, shared };

/// The program, started with the descriptors, signal mask and dispositions that `run` was given. From then on `run`
/// stands in for it: signals sent to `run` reach the program once.
class Child {
 public:
  /// Throws `StartError`.
  Child(const std::filesystem::path& path, std::vector<std::string> command, std::vector<std::string> environment,
        Streams streams, const HeldSignals& signals);

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Passes signals on for up to `time`. Gives the wait status once the program has ended.
  std::optional<int> wait_for(std::chrono::nanoseconds time);

 private:
  void pass_on(const siginfo_t& signal);
  void reap_orphans();

  std::unique_ptr<SignalWitness> witness_;
  pid_t pid_ = -1;
  pid_t parent_ = getppid();
};

/// Ends `run` as the program ended, by the same signal if it was one.
[[noreturn]] void exit_like(int wait_status);

}  // namespace tallymem::run
