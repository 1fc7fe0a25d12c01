#include "run/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "trace/file.h"

namespace tallymem::run {
namespace {

/// Schedulers signal a job's processes one after another.
constexpr timespec patience{.tv_nsec = 20'000'000};
constexpr int answer_milliseconds = 500;

/// So that `pkill tallymem` or `pkill -f` does not reach the witness, and look like a signal to the group.
void change_name() {
  constexpr std::string_view name = "signal-witness";
  prctl(PR_SET_NAME, name.data());
  const std::size_t size = trace::InputFile("/proc/self/cmdline").text().size();
  std::memset(program_invocation_name, 0, size);
  if (size > name.size()) name.copy(program_invocation_name, name.size());
}

[[noreturn]] void serve(int socket) {
  change_name();
  dup2(socket, 0);
  closefrom(1);
  for (char signal = 0; read(0, &signal, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    const char answer = sigtimedwait(&asked, nullptr, &patience) == signal ? signal : '\0';
    send(0, &answer, 1, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    serve(ends[1]);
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

bool SignalWitness::also_got(int signal) const {
  auto byte = static_cast<char>(signal);
  pollfd answered{socket_, POLLIN, 0};
  return send(socket_, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answered, 1, answer_milliseconds) == 1 &&
         read(socket_, &byte, 1) == 1 && byte == signal;
}

}  // namespace tallymem::run
