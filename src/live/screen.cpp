#include "live/screen.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "report/terminal.h"
#include "trace/error.h"

namespace tallymem::live {
namespace {

using Input = Screen::Input;

/// The alternate screen, with no cursor and no wrapping: a character wider than it was thought to be spoils no row.
constexpr std::string_view on_entry = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view on_leaving = "\033[?7h\033[?25h\033[?1049l";

constexpr std::pair<std::string_view, Input> keys[] = {{"q", Input::quit},
                                                       {"Q", Input::quit},
                                                       {"\f", Input::redraw},
                                                       {"k", Input::up},
                                                       {"\033[A", Input::up},
                                                       {"\033OA", Input::up},
                                                       {"j", Input::down},
                                                       {"\033[B", Input::down},
                                                       {"\033OB", Input::down},
                                                       {"b", Input::page_up},
                                                       {"\033[5~", Input::page_up},
                                                       {" ", Input::page_down},
                                                       {"\033[6~", Input::page_down},
                                                       {"g", Input::home},
                                                       {"\033[H", Input::home},
                                                       {"\033[1~", Input::home},
                                                       {"G", Input::end},
                                                       {"\033[F", Input::end},
                                                       {"\033[4~", Input::end}};

/// A terminal that has gone sends SIGHUP.
void put(std::string_view text) {
  for (ssize_t written = 0; !text.empty(); text.remove_prefix(written)) {
    written = write(STDOUT_FILENO, text.data(), text.size());
    if (written <= 0) return;
  }
}

}  // namespace

Size terminal_size() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {size.ws_row != 0 ? size.ws_row : 24U, size.ws_col != 0 ? size.ws_col : 80U};
}

std::string styled(const Line& line, std::size_t columns) {
  constexpr const char* tones[] = {"", "2", "1", "1;31"};
  const char* no_colour = std::getenv("NO_COLOR");
  // In the last column, erasing the rest of the row would take the character along.
  std::string text = report::fitted(line.text, std::max<std::size_t>(columns, 2) - 1);
  if (line.tone == Line::Tone::plain || (no_colour != nullptr && *no_colour != '\0')) return text;
  return fmt::format("\033[{}m{}\033[m", tones[static_cast<int>(line.tone)], text);
}

Screen::Screen() {
  sigemptyset(&handled_);
  for (const int signal :
       {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGTSTP, SIGCONT, SIGWINCH})
    sigaddset(&handled_, signal);
  signals_ = signalfd(-1, &handled_, SFD_CLOEXEC);
  if (signals_ < 0) throw Error("cannot wait for signals: {}. Try --once.", std::strerror(errno));
  keys_ = open("/dev/tty", O_RDONLY | O_CLOEXEC);
  enter();
}

Screen::~Screen() {
  leave();
  close(signals_);
  close(keys_);
}

void Screen::enter() {
  // In the background this stops the process, while signals can still end it.
  tcdrain(STDOUT_FILENO);
  sigprocmask(SIG_BLOCK, &handled_, &blocked_before_);
  termios modes{};
  modes_before_ = tcgetattr(keys_, &modes) == 0 ? std::optional(modes) : std::nullopt;
  take_terminal();
}

void Screen::take_terminal() {
  put(on_entry);
  if (!modes_before_) return;
  termios modes = *modes_before_;
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  tcsetattr(keys_, TCSANOW, &modes);
}

void Screen::leave() {
  put(on_leaving);
  if (modes_before_) tcsetattr(keys_, TCSADRAIN, &*modes_before_);
  sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
}

void Screen::draw(std::span<const Line> lines, Size size) {
  std::string text;
  for (std::size_t row = 0; row < size.rows; ++row)
    text += fmt::format("\033[{};1H{}\033[K", row + 1, row < lines.size() ? styled(lines[row], size.columns) : "");
  put(text);
}

Input Screen::obey_signal() {
  signalfd_siginfo signal{};
  if (read(signals_, &signal, sizeof signal) != sizeof signal || signal.ssi_signo == SIGWINCH) return Input::redraw;
  if (signal.ssi_signo == SIGCONT) {  // after SIGSTOP, the shell has had the terminal
    take_terminal();
  } else {
    leave();
    raise(static_cast<int>(signal.ssi_signo));
    enter();
  }
  return Input::redraw;
}

Input Screen::take_key() {
  for (; !typed_.empty(); typed_.erase(0, 1)) {
    const auto* key = std::ranges::find_if(keys, [this](const auto& known) { return typed_.starts_with(known.first); });
    if (key != std::end(keys)) {
      typed_.erase(0, key->first.size());
      return key->second;
    }
    // The last letter of an unknown sequence is no key: F2 ends in Q.
    if (typed_.starts_with("\033O") || typed_.starts_with("\033["))
      typed_.erase(0, typed_.find_first_not_of("0123456789;", 2));
  }
  return Input::none;
}

Input Screen::wait(std::chrono::steady_clock::time_point deadline) {
  for (;;) {
    if (const Input key = take_key(); key != Input::none) return key;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd sources[] = {{signals_, POLLIN, 0}, {modes_before_ ? keys_ : -1, POLLIN, 0}};
    if (poll(sources, std::size(sources), static_cast<int>(std::max<std::int64_t>(left.count(), 0))) <= 0)
      return Input::none;
    if (sources[0].revents != 0) return obey_signal();
    char room[256];
    const ssize_t got = read(keys_, room, sizeof room);
    if (got <= 0) return Input::quit;
    typed_.append(room, got);
  }
}

}  // namespace tallymem::live
