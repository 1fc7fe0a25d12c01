#include "cli/top_command.h"

#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/progress.h"
#include "live/job.h"
#include "live/screen.h"
#include "report/terminal.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

namespace fs = std::filesystem;
using live::Clock;
using live::Line;
using Input = live::Screen::Input;

constexpr double least_interval = 0.05;
constexpr double most_interval = 3600;

constexpr trace::Nanoseconds lag = 250'000'000;
/// Keys and signals are looked at this often while a long trace is read.
constexpr std::chrono::milliseconds slice{100};
/// `run` may have been started in the same breath, and be about to make its folder.
constexpr std::chrono::seconds time_to_appear{1};

constexpr std::size_t holders_in_pipe = 5;

fs::path newest_trace() {
  std::vector<std::pair<fs::file_time_type, fs::path>> found;
  for (const fs::path& entry : trace::list_folder(".")) {
    std::error_code error;
    if (entry.filename().string().starts_with("tallymem-") && trace::has_runs(entry))
      found.emplace_back(fs::last_write_time(entry, error), entry.filename());
  }
  if (found.empty()) {
    throw Error(
        "there is no tallymem-* trace folder here. Name the folder that was given to `tallymem run -o`, or "
        "start a job with `tallymem run -- PROGRAM`.");
  }
  return std::ranges::max(found).second;
}

void check_folder(const fs::path& folder, bool may_wait) {
  const auto deadline = Clock::now() + time_to_appear;
  std::error_code error;
  while (may_wait && !fs::exists(folder, error) && Clock::now() < deadline) std::this_thread::sleep_for(slice);
  if (const fs::directory_iterator readable(folder, error); !error) return;
  if (error == std::errc::not_a_directory)
    throw Error("{} is no trace folder. A shared file opens with `tallymem report`.", folder.string());
  throw Error("cannot open the trace folder {}: {}.{}", folder.string(), error.message(),
              error == std::errc::no_such_file_or_directory ? " To wait for a job, make its folder first." : "");
}

std::string way_to_report(const live::Job& job) {
  return report::printable("For more: tallymem report " + report::shell_words(job.folders())) + "\n";
}

void print_once(const fs::path& folder) {
  live::Job job(folder, 0);
  if (!job.update(Clock::now() + slice)) {
    Progress progress("replaying events", job.bytes_recorded());
    for (std::uint64_t shown = 0; !job.update(Clock::now() + slice);) {
      const std::uint64_t read = job.bytes_read();
      progress.advance(read - std::exchange(shown, read));
    }
  }
  if (!job.has_started()) throw Error("no job has started in {}. On a terminal, `top` waits for one.", folder.string());
  const live::View view = job.view();
  std::string text = report::printable(view.headline) + "\n";
  for (const Line& line : live::lines_of(view, holders_in_pipe)) text += report::printable(line.text) + "\n";
  write_output(text + (view.has_ended ? "\n" + way_to_report(job) : ""), {});
}

/// The view on the alternate screen, under its headline and above a line on the keys.
class Pager {
 public:
  void show(live::View view) {
    view_ = std::move(view);
    status_.clear();
    draw(Input::redraw);
  }

  void show_status(std::string status) {
    status_ = std::move(status);
    draw(Input::redraw);
  }

  /// False if the user has had enough.
  bool attend_until(Clock::time_point deadline) {
    for (Input input{}; (input = screen_.wait(deadline)) != Input::none; draw(input)) {
      if (input == Input::quit) return false;
    }
    return true;
  }

 private:
  void scroll(Input input, std::ptrdiff_t height, std::ptrdiff_t lines) {
    if (input == Input::up || input == Input::down) first_ += input == Input::up ? -1 : 1;
    if (input == Input::page_up || input == Input::page_down) first_ += input == Input::page_up ? -height : height;
    if (input == Input::home || input == Input::end) first_ = input == Input::home ? 0 : lines;
    first_ = std::clamp<std::ptrdiff_t>(first_, 0, std::max<std::ptrdiff_t>(lines - height, 0));
  }

  void draw(Input input) {
    constexpr std::size_t least_with_keys = 6;
    const live::Size size = live::terminal_size();
    const std::size_t height = size.rows - (size.rows < least_with_keys ? 1 : 2);
    std::vector<Line> lines = live::lines_to_fit(view_, height);
    const std::size_t count = lines.size();
    scroll(input, static_cast<std::ptrdiff_t>(height), std::ssize(lines));
    lines.erase(lines.begin(), lines.begin() + first_);
    lines.resize(height);
    lines.insert(lines.begin(), {view_.headline, Line::Tone::heading});
    const std::string place = count > height ? fmt::format("   lines {}-{} of {}: arrows, PgUp and PgDn scroll",
                                                           first_ + 1, first_ + height, count)
                                             : "";
    lines.push_back({"q quits" + (status_.empty() ? place : "   " + status_), Line::Tone::faint});
    live::Screen::draw(lines, size);
  }

  live::Screen screen_;
  live::View view_{.headline = "tallymem top"};
  std::string status_;
  std::ptrdiff_t first_ = 0;
};

/// Gives the last view, or nothing if the user left before the job's end.
std::optional<live::View> watch(live::Job& job, Clock::duration interval) {
  constexpr std::chrono::milliseconds patience{500};
  for (Pager pager;;) {
    const auto began = Clock::now();
    std::uint64_t total = 0;
    while (!job.update(Clock::now() + slice)) {
      if (!pager.attend_until({})) return std::nullopt;
      if (Clock::now() - began < patience) continue;
      if (total == 0) total = job.bytes_recorded() + 1;
      pager.show_status(
          fmt::format("replaying events: {}%", std::min<std::uint64_t>(100 * job.bytes_read() / total, 99)));
    }
    live::View view = job.view();
    if (view.has_ended) return view;
    pager.show(std::move(view));
    if (!pager.attend_until(Clock::now() + interval)) return std::nullopt;
  }
}

void print_last(const live::View& view, const live::Job& job) {
  // For the headline, the count of further lines, the way to the report, and the shell's prompt.
  constexpr std::size_t other_rows = 5;
  constexpr std::size_t least_height = 8;
  const live::Size size = live::terminal_size();
  const std::size_t height = std::max(size.rows, least_height + other_rows) - other_rows;
  std::vector<Line> lines = live::lines_to_fit(view, height);
  if (const std::size_t count = lines.size(); count > height) {
    lines.resize(height);
    lines.push_back({fmt::format("and {} more lines; --once shows them", count - height), Line::Tone::faint});
  }
  lines.insert(lines.begin(), {view.headline, Line::Tone::heading});
  std::string text;
  for (const Line& line : lines) text += live::styled(line, size.columns) + "\n";
  write_output(text + "\n" + way_to_report(job), {});
}

}  // namespace

int top_command(const TopOptions& options) {
  if (std::isnan(options.interval) || options.interval < least_interval || options.interval > most_interval)
    throw UsageError("--interval {}: give seconds from {} to {}.", options.interval, least_interval, most_interval);
  const bool is_live = !options.once && is_capable_terminal(STDOUT_FILENO);
  const fs::path folder = options.folder.empty() ? newest_trace() : options.folder;
  check_folder(folder, is_live);
  if (!is_live) {
    print_once(folder);
    return 0;
  }
  live::Job job(folder, lag);
  const auto interval = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options.interval));
  if (const auto last = watch(job, interval)) print_last(*last, job);
  return 0;
}

}  // namespace tallymem::cli
