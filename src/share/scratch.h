#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <string>

#include "trace/error.h"

namespace tallymem::share {

/// A new folder that only its owner can enter. It goes with this, or else with the process, however that ends.
class Scratch {
 public:
  /// `advice` ends the message of the `Error` that is thrown if no folder can be made in `parent`.
  Scratch(const std::filesystem::path& parent, std::string_view advice) {
    std::string name = parent / ".tallymem-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw Error("cannot write in {}: {}. {}", parent.string(), std::strerror(errno), advice);
    path_ = name;
    start_sweeper();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    remove();
    if (sweeper_ > 0 && kill(sweeper_, SIGKILL) == 0) waitpid(sweeper_, nullptr, 0);
    if (lifeline_ >= 0) close(lifeline_);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  /// A signal's handler may not walk a folder, and SIGKILL has none. So a child waits for this process to end.
  void start_sweeper() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sweeper_ = fork();
    if (sweeper_ == 0) {
      close(ends[1]);
      char nothing = 0;
      if (read(ends[0], &nothing, 1) == 0) remove();
      _exit(0);
    }
    // Out of reach of a signal to the whole job. The child cannot see to that itself: it may not run until too late.
    if (sweeper_ > 0) setpgid(sweeper_, sweeper_);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    close(ends[0]);
    lifeline_ = ends[1];
  }

  std::filesystem::path path_;
  pid_t sweeper_ = -1;
  int lifeline_ = -1;
};

}  // namespace tallymem::share
