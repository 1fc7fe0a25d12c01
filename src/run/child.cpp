#include "run/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "run/program.h"

#include "run/descriptors.h"
#include "trace/file.h"
#include "trace/format.h"

namespace tallymem::run {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  return pointers;
}

/// As the first process of a container does. The role of a subreaper outlasts an exec.
bool inherits_orphans() {
  int is_subreaper = 0;
  return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0);
}

sigset_t every_signal() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

/// A pipe must close when the program closes it, not when `run` ends.
void let_go_of_descriptors() {
  const bool has_stderr = fcntl(STDERR_FILENO, F_GETFD) >= 0;
  close_from(STDERR_FILENO + 1);
  const int null = open("/dev/null", O_RDWR);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  if (!has_stderr) dup2(null, STDERR_FILENO);
  if (null > STDERR_FILENO) close(null);
}

/// The recorder gives its times by the clock of `run`, which differs from its own if only one is in a time namespace.
void add_clock(std::vector<std::string>& environment) {
  const std::string variable = std::string(trace::clock_variable) + "=";
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(variable); });
  const std::string offsets = trace::InputFile("/proc/self/timens_offsets").text();
  const std::string monotonic = offsets.substr(0, offsets.find('\n'));
  if (monotonic.find_first_of("123456789") != std::string::npos) environment.push_back(variable + monotonic);
}

void raise_by_default(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

HeldSignals::HeldSignals() {
  const sigset_t signals = every_signal();
  sigprocmask(SIG_SETMASK, &signals, &given_mask);
  // Were SIGCHLD ignored, there would be no status to wait for.
  const struct sigaction by_default{};
  sigaction(SIGCHLD, &by_default, &given_child_action);
}

HeldSignals::~HeldSignals() {
  // What came for the program as it ended must not end `run` with another status. Nor must a closed or full stderr.
  const sigset_t signals = every_signal();
  for (const timespec at_once{}; sigtimedwait(&signals, nullptr, &at_once) > 0;) {
  }
  sigset_t mask = given_mask;
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) sigaddset(&mask, signal);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
}

Child::Child(const std::filesystem::path& path, std::vector<std::string> command, std::vector<std::string> environment,
             Streams streams, const HeldSignals& signals) {
  add_clock(environment);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0) throw StartError(command[0], errno);
  pid_ = fork();
  if (pid_ < 0) throw StartError(command[0], errno);
  if (pid_ == 0) {
    sigaction(SIGCHLD, &signals.given_child_action, nullptr);
    sigprocmask(SIG_SETMASK, &signals.given_mask, nullptr);
    execvpe(path.c_str(), arguments.data(), variables.data());
    const int error = errno;
    _exit(write(failure[1], &error, sizeof error) < 0 ? 126 : 127);
  }
  close(failure[1]);
  if (int error = 0; read(failure[0], &error, sizeof error) == sizeof error) {
    waitpid(pid_, nullptr, 0);
    throw StartError(path, error);
  }
  close(failure[0]);
  if (streams == Streams::handed_over) let_go_of_descriptors();
  witness_ = std::make_unique<SignalWitness>(pid_, command);
}

void Child::pass_on(const siginfo_t& signal) {
  const pid_t sender = signal.si_code <= 0 ? signal.si_pid : -1;
  // SIGPIPE and SIGXFSZ, and the witness's SIGCONT.
  if (sender == getpid() || (sender > 0 && sender == witness_->pid())) return;
  if (witness_->also_got(signal.si_signo) && getpgid(pid_) == getpgrp()) return;
  // One from the program is meant for its parent, unless that has gone.
  if (sender == pid_ && (getppid() != parent_ || parent_ == 0)) return;
  const pid_t receiver = sender == pid_ ? parent_ : pid_;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(receiver, signal.si_signo, signal.si_value);
  } else {
    kill(receiver, signal.si_signo);
  }
}

void Child::reap_orphans() {
  // Without taking the program's status.
  for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0; ended = {}) {
    if (ended.si_pid == 0 || ended.si_pid == pid_) return;
    waitpid(ended.si_pid, nullptr, 0);
    witness_->note_reaped(ended.si_pid);
  }
}

std::optional<int> Child::wait_for(std::chrono::nanoseconds time) {
  const sigset_t signals = every_signal();
  const timespec timeout{time.count() / 1'000'000'000, time.count() % 1'000'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&signals, &signal, &timeout) > 0 && signal.si_signo != SIGCHLD) pass_on(signal);
  if (inherits_orphans()) reap_orphans();

  // The shell waits for `run` to stop, so it does when the program has.
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG | WUNTRACED) != pid_) return std::nullopt;
  if (!WIFSTOPPED(status)) return status;
  witness_->wake_with_program([status] { raise_by_default(WSTOPSIG(status)); });
  return std::nullopt;
}

void exit_like(int wait_status) {
  std::fflush(nullptr);
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  prctl(PR_SET_DUMPABLE, 0);  // a core of ours could replace the program's
  raise_by_default(WTERMSIG(wait_status));
  _exit(128 + WTERMSIG(wait_status));  // the first process of a container cannot signal itself
}

}  // namespace tallymem::run
