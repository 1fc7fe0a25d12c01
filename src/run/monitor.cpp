#include "run/monitor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "nvml/figure.h"

namespace tallymem::run {
namespace {

/// Of a process that has recorded nothing.
constexpr std::uint64_t least_for_census = 2 << 20;

constexpr trace::Nanoseconds heartbeat = 5'000'000'000;
constexpr trace::Nanoseconds proportional_interval = 2'000'000'000;
/// For what seldom changes.
constexpr trace::Nanoseconds slow_interval = 1'000'000'000;
constexpr trace::Nanoseconds search_interval = 500'000'000;

std::string proc_text(std::uint64_t pid, const char* file) {
  return trace::InputFile(fmt::format("/proc/{}/{}", pid, file)).text();
}

bool is_descendant(std::uint64_t pid) {
  while (pid > 1 && pid != static_cast<std::uint64_t>(getpid())) pid = trace::parse_stat(proc_text(pid, "stat")).parent;
  return pid == static_cast<std::uint64_t>(getpid());
}

/// Samples are extra to the recorder's own readings, so a failure to write one loses little.
template <class Sample>
void append(const std::filesystem::path& path, std::vector<Sample> samples) {
  if (samples.empty()) return;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  for (Sample& sample : samples) trace::seal(sample);
  // After a short write, the next one covers the part.
  const off_t end = lseek(descriptor, 0, SEEK_END);
  [[maybe_unused]] const ssize_t written = pwrite(descriptor, samples.data(), samples.size() * sizeof samples[0],
                                                  end - end % static_cast<off_t>(sizeof samples[0]));
  close(descriptor);
}

}  // namespace

trace::Nanoseconds now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Monitor::Monitor(std::filesystem::path run, symbols::Resolver& resolver)
    : run_(std::move(run)), resolver_(resolver), own_membership_(proc_text(getpid(), "cgroup")) {
  group_of(own_membership_);
}

bool Monitor::Series::is_due(const trace::Measure& sample) {
  // Twice after a change, because the ledger drops a sample that overlaps a call.
  const bool changed = sample.bytes != value;
  const bool due = changed || repeat || sample.head.time - written >= heartbeat;
  repeat = changed;
  value = sample.bytes;
  if (due) written = sample.head.time;
  return due;
}

const nvml::Library* Monitor::library() {
  if (!nvml_status_) nvml_status_ = library_.open();
  return nvml_status_ == nvml::success ? &library_ : nullptr;
}

void Monitor::find_images() {
  for (const std::filesystem::path& folder : trace::list_folder(run_)) {
    if (known_.contains(folder)) continue;
    std::optional<trace::Image> image = trace::read_image(folder);
    if (!image) continue;
    known_.insert(folder);
    const auto earlier = watched_.find(image->header.pid);
    if (earlier != watched_.end() && earlier->second.image.header.start_ticks == image->header.start_ticks) {
      // After an exec, the later image has the process.
      Watched& watched = earlier->second;
      if (image->header.started > watched.image.header.started)
        watched = {.image = std::move(*image), .membership = watched.membership};
    } else if (trace::stat_of(image->header).threads != 0) {
      watched_[image->header.pid] = {.image = *image, .membership = own_membership_};
    } else if (image->header.chunks != 0) {
      note_end({.image = *image, .membership = own_membership_});
    }
  }
}

bool Monitor::sample(Watched& watched) {
  const trace::Image& image = watched.image;
  if (const auto current = trace::read_image(image.folder)) watched.image.header = current->header;
  watched.dictionary.read(image.folder, image.header.dictionary_bytes);
  watched.dictionary.stacks.clear();
  for (const auto& [id, module] : watched.dictionary.modules) resolver_.hold(module);

  std::vector<trace::Measure> samples;
  const auto add = [&](Series& series, trace::Measure sample) {
    sample.head.time = now();
    if (sample.bytes != trace::no_figure && series.is_due(sample)) samples.push_back(sample);
  };
  for (const auto& [id, device] : watched.dictionary.devices) {
    const nvml::Library* nvml = device.entry.source != trace::FigureSource::none ? library() : nullptr;
    const nvml::Device handle = nvml != nullptr ? nvml->device(device.entry.uuid) : nullptr;
    if (handle == nullptr) continue;
    const trace::Nanoseconds began = now();
    add(watched.figures[id], {.bytes = nvml::read_figure(*nvml, handle, device.entry, room_),
                              .subject = began,
                              .device = id,
                              .reading = trace::Reading::sample});
  }
  const std::string status = proc_text(image.header.pid, "status");
  const auto add_resident = [&](Series& series, const char* label, trace::Reading reading) {
    add(series, {.bytes = static_cast<std::int64_t>(trace::status_bytes(status, label)),
                 .device = trace::DeviceId::none,
                 .reading = reading});
  };
  find_cgroup(watched);
  add_resident(watched.resident, "VmRSS:", trace::Reading::resident);
  add_resident(watched.resident_peak, "VmHWM:", trace::Reading::resident_peak);
  watched.lasting = trace::status_bytes(status, "RssAnon:") + trace::status_bytes(status, "RssShmem:");
  if (const auto use = job_use(watched)) {
    // In steps, so that a job's every change does not lengthen each of its processes' samples.
    const std::uint64_t step = std::max<std::uint64_t>(use->limit / 256, 1);
    add(watched.job_memory, {.bytes = static_cast<std::int64_t>(use->bytes / step * step),
                             .subject = use->limit,
                             .device = trace::DeviceId::none,
                             .reading = trace::Reading::job_memory});
  }
  std::vector<trace::Region> census;
  const std::uint64_t resident = trace::status_bytes(status, "VmRSS:");
  if ((image.header.chunks != 0 || watched.lasting >= least_for_census) && image.header.exited == 0)
    census = watched.census.poll(image.header, resident);

  const trace::ProcessStat stat = trace::stat_of(image.header);
  if (stat.is_whole()) {
    append(image.folder / trace::samples_file, std::move(samples));
    append(image.folder / trace::samples_file, std::move(census));
  }
  if (!stat.lives()) note_end(watched);
  return stat.lives();
}

void Monitor::find_cgroup(Watched& watched) const {
  const trace::ImageHeader& header = watched.image.header;
  if (!is_slow_poll_ && now() - header.started >= slow_interval && watched.resident.written != 0) return;
  std::string membership = proc_text(header.pid, "cgroup");
  if (membership != watched.membership && !membership.empty() && trace::stat_of(header).is_whole())
    watched.membership = std::move(membership);
}

Monitor::Group& Monitor::group_of(const std::string& membership) {
  auto found = groups_.find(membership);
  if (found == groups_.end()) {
    const Cgroup cgroup(membership, proc_text(getpid(), "mountinfo"));
    Group group{cgroup, cgroup.use(), cgroup.kills()};
    // Its count may already hold a kill that no poll has noticed.
    if (group.kills > 0 && machine_kills() > machine_kills_) group.last_kill = now();
    found = groups_.emplace(membership, std::move(group)).first;
  }
  return found->second;
}

std::optional<Cgroup::Use> Monitor::job_use(const Watched& watched) {
  const std::optional<Cgroup::Use> use = group_of(watched.membership).use;
  if (scheduler_limit_ == 0 || (use && use->limit <= scheduler_limit_)) return use;
  Cgroup::Use sum{0, scheduler_limit_};
  for (const auto& [pid, other] : watched_) sum.bytes += other.lasting;
  if (watched_.size() == 1 || 2 * sum.bytes < sum.limit) return sum;
  // Pages that processes share have counted once for each. To tell those apart takes a walk over them all.
  if (now() - proportional_at_ > proportional_interval) {
    proportional_ = 0;
    for (const auto& [pid, other] : watched_) {
      const std::string rollup = proc_text(pid, "smaps_rollup");
      proportional_ += trace::status_bytes(rollup, "Pss_Anon:") + trace::status_bytes(rollup, "Pss_Shmem:");
    }
    proportional_at_ = now();
  }
  return Cgroup::Use{std::min(sum.bytes, proportional_), sum.limit};
}

void Monitor::count_kills() {
  const std::uint64_t on_machine = machine_kills();
  const bool is_news = std::exchange(machine_kills_, on_machine) < on_machine;
  for (auto& [membership, group] : groups_) {
    const std::optional<std::uint64_t> kills = group.cgroup.kills();
    if (kills && group.kills ? kills > group.kills : is_news) group.last_kill = now();
    group.kills = kills;
  }
}

/// The kernel counts a kill as it sends the signal, and a large process takes a while to die.
void Monitor::note_end(const Watched& watched) {
  constexpr trace::Nanoseconds dying = 2'000'000'000;
  const auto current = trace::read_image(watched.image.folder);
  if (!current || current->header.exited != 0) return;
  count_kills();
  const Group& group = group_of(watched.membership);
  if (group.last_kill == 0 || group.last_kill + dying < last_poll_) return;
  const std::uint64_t limit = group.use ? group.use->limit : 0;
  append(watched.image.folder / trace::samples_file, std::vector{trace::Measure{.head = {.time = now()},
                                                                                .subject = limit,
                                                                                .device = trace::DeviceId::none,
                                                                                .reading = trace::Reading::killed}});
}

void Monitor::finish() {
  find_images();
  for (const auto& [pid, watched] : watched_) {
    if (!trace::stat_of(watched.image.header).lives()) note_end(watched);
  }
}

void Monitor::find_unseen_users() {
  const nvml::Library* nvml = library();
  std::set<unsigned> suspects;
  for (unsigned index = 0; nvml != nullptr && nvml->device(index) != nullptr; ++index) {
    for (const nvml::Process& process : nvml->processes(nvml->device(index), room_)) {
      const auto watched = watched_.find(static_cast<int>(process.pid));
      if ((watched != watched_.end() && !watched->second.dictionary.devices.empty()) || !is_descendant(process.pid))
        continue;
      if (const std::string name = proc_text(process.pid, "comm"); suspects_.contains(process.pid) && !name.empty()) {
        unseen_.insert(name.substr(0, name.size() - 1));
      }
      // It must be so twice, since a process may have begun after this poll's look at the folder.
      if (!trace::parse_stat(proc_text(process.pid, "stat")).exiting) suspects.insert(process.pid);
    }
  }
  suspects_ = std::move(suspects);
}

void Monitor::poll() {
  is_slow_poll_ = now() - last_slow_poll_ >= slow_interval;
  for (auto& [membership, group] : groups_) {
    if (group.use || is_slow_poll_) group.use = group.cgroup.use();
  }
  find_images();
  for (auto entry = watched_.begin(); entry != watched_.end();)
    entry = sample(entry->second) ? std::next(entry) : watched_.erase(entry);
  last_poll_ = now();
  if (is_slow_poll_) {
    count_kills();
    last_slow_poll_ = last_poll_;
  }
  if (now() - last_search_ < search_interval) return;
  find_unseen_users();
  last_search_ = now();
}

std::vector<std::string> Monitor::notes() const {
  std::vector<std::string> notes;
  notes.reserve(unseen_.size());
  for (const std::string& name : unseen_) {
    notes.push_back(fmt::format(
        "{} used a GPU, but its calls were not seen. It may have been started without LD_PRELOAD, be setuid, have "
        "opened the driver with dlmopen, use another API than CUDA, or be under a tallymem of its own.",
        name));
  }
  return notes;
}

}  // namespace tallymem::run
