#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "report/terminal.h"

namespace tallymem::cli {
namespace {

constexpr std::chrono::milliseconds patience{500};
constexpr std::chrono::milliseconds between_draws{100};
constexpr std::size_t bar_width = 20;

std::atomic<bool> is_silenced;

bool is_in_foreground() { return tcgetpgrp(STDERR_FILENO) == getpgrp(); }

std::string bar(std::uint64_t done, std::uint64_t total) {
  if (total == 0) return "";
  const std::size_t percent = std::min<std::uint64_t>(100 * done / total, 99);
  const std::size_t filled = percent * bar_width / 100;
  return " [" + std::string(filled, '#') + std::string(bar_width - filled, ' ') + "] " + std::to_string(percent) + "%";
}

}  // namespace

bool is_capable_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && kind != nullptr && *kind != '\0' && std::string_view(kind) != "dumb";
}

Progress::Progress(std::string label, std::uint64_t total) : label_(std::move(label)), total_(total) {
  if (is_silenced || !is_capable_terminal(STDERR_FILENO)) return;
  try {
    painter_ = std::thread(&Progress::draw_until_done, this);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): where no thread is allowed, the work goes on
  }
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_over_ = true;
  }
  ended_.notify_one();
  painter_.join();
}

void Progress::silence() { is_silenced = true; }

void Progress::draw_until_done() {
  const auto began = std::chrono::steady_clock::now();
  bool has_drawn = false;
  std::unique_lock lock(mutex_);
  for (auto wait = patience; !ended_.wait_for(lock, wait, [this] { return is_over_; }); wait = between_draws) {
    if (!is_in_foreground()) continue;
    const auto seconds = std::chrono::round<std::chrono::seconds>(std::chrono::steady_clock::now() - began);
    const std::string line =
        "tallymem: " + report::printable(label_) + bar(done_, total_) + " (" + std::to_string(seconds.count()) + " s)";
    // The cursor is put back and the line does not wrap, which spares a last line that the program left unfinished.
    std::fputs(("\0337\033[?7l" + line + "\033[K\033[?7h\0338").c_str(), stderr);
    has_drawn = true;
  }
  if (has_drawn && is_in_foreground()) std::fputs("\033[K", stderr);
}

}  // namespace tallymem::cli
