#include "live/job.h"

#include <algorithm>
#include <ctime>

#include "findings/phrases.h"
#include "report/names.h"
#include "report/terminal.h"

namespace tallymem::live {
namespace {

constexpr std::size_t command_width = 40;

/// How long `run` is given to write the program's end, before it is taken to have been killed too.
constexpr std::chrono::seconds time_to_close{2};

bool has_life(const trace::Run& run) {
  return std::ranges::any_of(run.images, [](const trace::Image& image) { return image.horizon.has_value(); });
}

/// A run that has neither a process nor an end is starting.
bool is_active(const trace::Run& run) {
  return has_life(run) || (run.images.empty() && !run.info.ended) || trace::program_lives(run);
}

bool is_anothers(const trace::Run& run) { return !run.images.empty() && !trace::is_own_run(run.folder, run.info); }

/// From its start to the last that is known of it.
double seconds_of(const trace::Run& run) {
  Nanoseconds last = std::max(run.info.started, run.info.ended.value_or(0));
  for (const trace::Image& image : run.images)
    last = std::max({last, image.header.started, image.header.exited, image.horizon.value_or(0)});
  return static_cast<double>(last - run.info.started) / 1e9;
}

/// Between two hosts, only to the second.
double seconds_between(const trace::RunInfo& earlier, const trace::RunInfo& later) {
  if (earlier.boot_id == later.boot_id)
    return (static_cast<double>(later.started) - static_cast<double>(earlier.started)) / 1e9;
  const auto by_calendar = [](const trace::RunInfo& info) {
    std::tm time{};
    strptime(info.started_at.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
    return timegm(&time);
  };
  return std::difftime(by_calendar(later), by_calendar(earlier));
}

int rank_of(const trace::Run& run) { return run.images.empty() ? -1 : run.images.front().header.rank; }

/// Where the newest job begins. A rank may have ended before another was started.
std::size_t first_of_job(std::span<const trace::Run> runs) {
  constexpr double longest_launch = 60;
  std::size_t first = std::min<std::size_t>(std::ranges::find_if(runs, has_life) - runs.begin(), runs.size() - 1);
  std::set<int> ranks;
  for (const trace::Run& run : runs.subspan(first)) ranks.insert(rank_of(run));
  for (; first != 0; --first) {
    const trace::Run& earlier = runs[first - 1];
    if (rank_of(earlier) < 0 || !ranks.insert(rank_of(earlier)).second ||
        earlier.info.command != runs[first].info.command ||
        seconds_between(earlier.info, runs[first].info) > longest_launch)
      break;
  }
  return first;
}

std::string command_text(std::vector<std::string> command) {
  if (!command.empty()) command.front() = std::filesystem::path(command.front()).filename();
  return findings::shortened(report::shell_words(command), command_width);
}

std::string name_of(const trace::Image& image) {
  const trace::ImageHeader& header = image.header;
  return header.rank >= 0
             ? fmt::format("rank {} (process {}): {}", header.rank, header.pid, command_text(image.command))
             : fmt::format("process {}: {}", header.pid, command_text(image.command));
}

/// Of the first run that did not end well.
std::string outcome(std::span<const trace::Run> runs) {
  for (const trace::Run& run : runs) {
    if (run.info.signal) return "was killed by " + report::signal_name(*run.info.signal);
    if (run.info.exit_status.value_or(0) != 0) return fmt::format("failed with status {}", *run.info.exit_status);
  }
  const bool is_closed = std::ranges::all_of(runs, [](const trace::Run& run) { return run.info.ended.has_value(); });
  return is_closed ? "ended" : "went silent, with no end recorded,";
}

}  // namespace

void Job::choose(std::vector<trace::Run>& runs) {
  if (is_chosen_.empty()) {
    const trace::RunInfo& first = runs[first_of_job(runs)].info;
    for (const trace::Run& run : runs) is_chosen_[run.folder] = seconds_between(run.info, first) <= seconds_of(run);
    for (const auto& [folder, is_chosen] : is_chosen_) {
      if (is_chosen) namer_.learn(folder);
    }
  }
  std::erase_if(runs,
                [this](const trace::Run& run) { return !is_chosen_.try_emplace(run.folder, true).first->second; });
}

void Job::look() {
  shown_.clear();
  finished_ = 0;
  if (is_chosen_.empty() && !trace::has_runs(folder_)) return;
  runs_ = trace::open_runs({&folder_, 1});
  const bool is_first_look = is_chosen_.empty();
  choose(runs_);

  has_ended_ = std::ranges::none_of(runs_, is_active);
  lifeless_since_ = has_ended_ ? std::optional(lifeless_since_.value_or(Clock::now())) : std::nullopt;
  const bool is_closed = std::ranges::all_of(runs_, [](const trace::Run& run) { return run.info.ended.has_value(); });
  if (has_ended_ && !is_closed && !is_first_look) has_ended_ = Clock::now() - *lifeless_since_ > time_to_close;

  if (std::ranges::any_of(runs_, is_anothers)) namer_.distrust();
  for (trace::Run& run : runs_) {
    for (trace::Image& image : run.images) {
      if (image.horizon) *image.horizon -= std::min(lag_, *image.horizon);
      if (image.replaced) members_.erase(image.folder);
      if (!has_ended_ && !image.horizon) learn_baselines(run, image);
      // One that came and went between two looks can wait for the last view.
      if (!image.replaced && (has_ended_ || image.horizon || members_.contains(image.folder)))
        shown_.emplace_back(&run, &image);
    }
  }
}

void Job::learn_baselines(const trace::Run& run, const trace::Image& image) {
  if (!gone_.insert(image.folder).second) return;
  trace::Dictionary dictionary;
  dictionary.read(image.folder, image.header.dictionary_bytes);
  for (const auto& [id, device] : dictionary.devices) {
    std::uint64_t& least =
        baselines_.try_emplace({run.info.host, device.entry.uuid}, device.entry.baseline).first->second;
    least = std::min(least, device.entry.baseline);
  }
}

void Job::read(const trace::Run& run, const trace::Image& image, Clock::time_point deadline) {
  const auto [entry, is_new] = members_.try_emplace(image.folder);
  Member& member = entry->second;
  if (!is_new && !member.follower && !image.horizon) return;
  if (!member.follower || (!is_midway_ && !member.follower->go_on(image)))
    member.follower = std::make_unique<Follower>(image, namer_);
  is_midway_ = !member.follower->catch_up(deadline);
  if (!is_midway_ && member.follower->is_overtaken()) {
    member.follower = std::make_unique<Follower>(image, namer_);
    is_midway_ = true;
  }
  member.bytes_read = member.follower->bytes_read();
  if (is_midway_) return;
  member.process = {name_of(image), image.header.rank, run.info.host, static_cast<Bytes>(run.info.host_memory),
                    member.follower->accounts()};
  for (Account& account : member.process.accounts) {
    const auto baseline = baselines_.find({run.info.host, account.uuid});
    if (baseline != baselines_.end() && !account.is_device_total)
      account.reference = static_cast<Bytes>(std::min<std::uint64_t>(account.reference, baseline->second));
  }
  member.is_complete = member.follower->is_complete();
  if (member.follower->has_ended()) member.follower.reset();
}

bool Job::update(Clock::time_point deadline) {
  if (!is_midway_) look();
  for (; finished_ < shown_.size(); ++finished_) {
    read(*shown_[finished_].first, *shown_[finished_].second, deadline);
    if (is_midway_) return false;
  }
  return true;
}

std::uint64_t Job::bytes_read() const {
  std::uint64_t bytes = 0;
  for (const auto& [folder, member] : members_) bytes += member.bytes_read;
  return bytes;
}

std::uint64_t Job::bytes_recorded() const {
  std::uint64_t bytes = 0;
  for (const auto& [run, image] : shown_) bytes += trace::recorded_bytes(*image);
  return bytes;
}

std::vector<std::string> Job::folders() const {
  if (runs_.size() == is_chosen_.size()) return {folder_};
  std::vector<std::string> folders;
  folders.reserve(runs_.size());
  for (const trace::Run& run : runs_) folders.push_back(run.folder);
  return folders;
}

std::string Job::headline() const {
  if (runs_.empty()) return fmt::format("waiting for a job to start in {}.", folder_.string());
  const trace::Run& first = runs_.front();
  double seconds = 0;
  for (const trace::Run& run : runs_)
    seconds = std::max(seconds, seconds_between(first.info, run.info) + seconds_of(run));
  const bool is_one_job =
      std::ranges::all_of(runs_, [&](const trace::Run& run) { return run.info.command == first.info.command; });
  const std::string subject = command_text(first.info.command) + (is_one_job ? "" : " (with other runs)");
  if (has_ended_) return fmt::format("{} {} after {}.", subject, outcome(runs_), span_text(seconds));
  if (std::ranges::none_of(runs_, has_life)) return fmt::format("{} has no recorded process that is running.", subject);

  std::set<int> running;
  std::set<int> ranks;
  for (const trace::Run& run : runs_) {
    for (const trace::Image& image : run.images) (image.horizon ? running : ranks).insert(image.header.rank);
  }
  std::erase_if(ranks, [&](int rank) { return rank < 0 || running.contains(rank); });
  const std::string gone = ranks.empty()       ? ""
                           : ranks.size() == 1 ? fmt::format(" Rank {} has ended.", *ranks.begin())
                                               : fmt::format(" {} ranks have ended.", ranks.size());
  return fmt::format("{} has been running for {}.{}", subject, span_text(seconds), gone);
}

View Job::view() const {
  View view{.headline = "tallymem top: " + headline(), .has_ended = has_ended_};
  std::vector<const Process*> processes;
  bool is_complete = true;
  for (const auto& [run, image] : shown_) {
    const Member& member = members_.at(image->folder);
    if (!has_ended_ && !member.follower) continue;
    processes.push_back(&member.process);
    is_complete &= member.is_complete;
  }
  // Ranks in their order, and then the rest by age, so that rows keep their places.
  std::ranges::stable_sort(processes, {}, [](const Process* process) { return static_cast<unsigned>(process->rank); });
  view.supplies = supplies_of(processes, has_ended_);
  view.headline += warning_of(view.supplies);
  if (!is_complete)
    view.notes.emplace_back("The trace lacks events, so owners may be wrong. `tallymem report` says why.");
  if (std::ranges::any_of(runs_, trace::is_orphaned))
    view.notes.emplace_back("`run` has gone, so resident sizes are the last that it saw. Owners are still followed.");
  for (const trace::Run& run : runs_) view.notes.insert(view.notes.end(), run.damage.begin(), run.damage.end());
  return view;
}

}  // namespace tallymem::live
