// The registers of the process's threads, which a fork leaves behind. They are read with ptrace, from a helper that
// shares the process's memory.
#pragma once

#include <sys/user.h>

#include <cstdint>

#include "record/core/vector.h"

namespace tallymem::record::scan {

struct Thread {
  enum class State : std::uint8_t { unseen, stopping, stopped, asking, gone };

  int id;
  State state;
  /// One that was about to be delivered, and is passed on.
  int signal;
  user_regs_struct registers;
  /// As XSAVE lays them out, up to those of AVX-512.
  std::uint64_t vectors[336];

  [[nodiscard]] bool is_unseen() const { return state <= State::stopping; }
};

/// What to do about the threads of a process.
struct Stop {
  int process;
  bool may_trace;
  /// A wait that a stop makes start over can do no harm any more.
  bool is_ending;
};

/// Adds the other threads to those that are there, and stops each for which that changes nothing.
void stop_threads(Vector<Thread>& threads, const Stop& stop);

void resume_threads(const Vector<Thread>& threads, const Stop& stop);

}  // namespace tallymem::record::scan
