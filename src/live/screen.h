#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <span>
#include <string>

#include "live/view.h"

namespace tallymem::live {

struct Size {
  std::size_t rows = 0;
  std::size_t columns = 0;
};

/// Of the terminal on standard output.
Size terminal_size();

/// One line as a terminal may be given it: cut to the width, and with its tone unless `NO_COLOR` is set.
std::string styled(const Line& line, std::size_t columns);

/// Has the terminal's alternate screen and its keys for as long as it lives, except while the process is suspended.
/// A signal that ends the process takes effect in `wait`, once the terminal is as it was.
class Screen {
 public:
  enum class Input { none, redraw, quit, up, down, page_up, page_down, home, end };

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  static void draw(std::span<const Line> lines, Size size);

  /// Returns `none` at the deadline.
  Input wait(std::chrono::steady_clock::time_point deadline);

 private:
  void enter();
  void leave();
  void take_terminal();
  Input obey_signal();
  Input take_key();

  sigset_t handled_{};
  sigset_t blocked_before_{};
  int signals_ = -1;
  int keys_ = -1;
  std::optional<termios> modes_before_;
  std::string typed_;
};

}  // namespace tallymem::live
