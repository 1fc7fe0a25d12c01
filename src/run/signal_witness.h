#pragma once

#include <sys/types.h>

namespace tallymem::run {

/// Tells a signal that was sent to `run` alone, which must be passed on, from one that was sent to its whole process
/// group, which the program has had already. The signal itself does not say, so this keeps an idle process in the group
/// and asks whether it got the signal too. Construct it with signals blocked.
class SignalWitness {
 public:
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Whether the witness got the signal since this was last asked.
  [[nodiscard]] bool also_got(int signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace tallymem::run
