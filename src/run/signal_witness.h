#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>

namespace tallymem::run {

/// Tells a signal that was sent to `run` alone, which must be passed on, from one that was sent to its whole process
/// group, which the program has had already. The signal itself does not say, so this keeps an idle process in the group
/// and asks whether it got the signal too. Construct it with signals blocked.
class SignalWitness {
 public:
  SignalWitness(pid_t program, std::span<const std::string> command);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Whether the witness got the signal since this was last asked.
  [[nodiscard]] bool also_got(int signal) const;

  /// Calls `stop`, which stops `run`. Whoever lets the program go on may not know of `run`, so the witness wakes it
  /// then.
  void wake_with_program(const std::function<void()>& stop) const;

  /// If that was the witness, its id may now be given to another process.
  void note_reaped(pid_t pid) {
    if (pid == pid_) pid_ = -1;
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace tallymem::run
