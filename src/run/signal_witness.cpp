#include "run/signal_witness.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "run/descriptors.h"
#include "trace/file.h"
#include "trace/proc_text.h"

namespace tallymem::run {
namespace {

/// Schedulers signal a job's processes one after another.
constexpr timespec patience{.tv_nsec = 20'000'000};
constexpr int answer_milliseconds = 500;

constexpr int stop_poll_milliseconds = 50;

// What the witness is told, apart from the numbers of signals.
constexpr char stopping = -1;
constexpr char going_on = -2;

/// So that `pkill -f` reaches the witness exactly when it reaches the program.
void change_name(std::span<const std::string> command) {
  prctl(PR_SET_NAME, "signal-witness");
  const std::string name = fmt::format("(witness) {}", fmt::join(command, " "));
  const std::size_t size = trace::InputFile("/proc/self/cmdline").text().size();
  std::memset(program_invocation_name, 0, size);
  if (size != 0) name.copy(program_invocation_name, size - 1);
}

/// Until `run` speaks again. More than once, since `run` may have yet to stop.
void wake_run(pid_t run, pid_t program) {
  for (pollfd spoken{0, POLLIN, 0}; poll(&spoken, 1, stop_poll_milliseconds) == 0;) {
    if (!trace::parse_stat(trace::InputFile(fmt::format("/proc/{}/stat", program)).text()).stopped) kill(run, SIGCONT);
  }
}

[[noreturn]] void serve(int socket, pid_t run, pid_t program) {
  dup2(socket, 0);
  close_from(1);
  for (char signal = 0; read(0, &signal, 1) == 1;) {
    if (signal == stopping) wake_run(run, program);
    if (signal < 0) continue;
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    const char answer = sigtimedwait(&asked, nullptr, &patience) == signal ? signal : '\0';
    send(0, &answer, 1, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness(pid_t program, std::span<const std::string> command) {
  const pid_t run = getpid();
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    change_name(command);
    serve(ends[1], run, program);
  }
  close(ends[1]);
  socket_ = ends[0];
}

SignalWitness::~SignalWitness() {
  if (socket_ >= 0) close(socket_);
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void SignalWitness::wake_with_program(const std::function<void()>& stop) const {
  if (send(socket_, &stopping, 1, MSG_NOSIGNAL) != 1) return;
  stop();
  send(socket_, &going_on, 1, MSG_NOSIGNAL);
}

bool SignalWitness::also_got(int signal) const {
  auto byte = static_cast<char>(signal);
  pollfd answered{socket_, POLLIN, 0};
  return send(socket_, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answered, 1, answer_milliseconds) == 1 &&
         read(socket_, &byte, 1) == 1 && byte == signal;
}

}  // namespace tallymem::run
