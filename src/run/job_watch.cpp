#include "run/job_watch.h"

#include <unistd.h>

#include <set>
#include <utility>

#include "trace/folder.h"

namespace tallymem::run {
namespace {

using trace::proc_text;

constexpr trace::Nanoseconds proportional_interval = 2'000'000'000;
/// For what seldom changes.
constexpr trace::Nanoseconds slow_interval = 1'000'000'000;

/// The kernel kills the largest processes first, but their sizes were last seen a poll earlier.
constexpr double victims_margin = 0.75;
/// Stands in where the job grew too fast for any of it to be seen.
constexpr std::uint64_t smallest_victim = 8 << 20;

/// For this long after a kill, the job's use may still include the victim's memory.
constexpr trace::Nanoseconds dying = 5'000'000'000;
/// A process with much memory, or with a driver to wait for, can take this long to vanish.
constexpr trace::Nanoseconds longest_death = 60'000'000'000;

/// A reading of a job's use serves all its processes for this long.
constexpr trace::Nanoseconds fresh_for = 10'000'000;

trace::Measure measure(trace::Reading reading, std::uint64_t bytes, std::uint64_t limit) {
  return {.head = {.time = now()},
          .bytes = static_cast<std::int64_t>(bytes),
          .subject = limit,
          .device = trace::DeviceId::none,
          .reading = reading};
}

}  // namespace

bool JobWatch::Kills::may_have_hit(const Member& member) const {
  return noticed > member.seen && noticed + longest_death > now();
}

std::optional<Cgroup::Use> JobWatch::Group::current_use() {
  if (now() - read_at < (use ? fresh_for : slow_interval)) return use;
  // A scheduler removes a cgroup as soon as it is empty, which may be before its last process is missed.
  if (const auto found = cgroup.use(); cgroup.exists()) use = found;
  read_at = now();
  return use;
}

JobWatch::JobWatch() : own_membership_(proc_text(getpid(), "cgroup")) { group_of(own_membership_); }

void JobWatch::refresh() {
  count_kills();
  is_slow_poll_ = now() - last_slow_poll_ >= slow_interval;
  if (!is_slow_poll_) return;
  last_slow_poll_ = now();
  std::set<std::string_view> in_use{own_membership_};
  for (const auto& [id, member] : members_) in_use.insert(member.membership);
  std::erase_if(groups_, [&](const auto& entry) { return !in_use.contains(entry.first); });
}

JobWatch::Member& JobWatch::member(const trace::ImageHeader& process) {
  const auto [found, is_new] = members_.try_emplace({process.pid, process.start_ticks});
  if (is_new) found->second = {.membership = own_membership_, .seen = process.started};
  return found->second;
}

JobWatch::Group& JobWatch::group_of(const std::string& membership) {
  auto found = groups_.find(membership);
  if (found == groups_.end()) {
    const Cgroup cgroup(membership, proc_text(getpid(), "mountinfo"));
    found = groups_.emplace(membership, Group{.cgroup = cgroup, .total_kills = cgroup.kills()}).first;
  }
  return found->second;
}

std::optional<trace::Measure> JobWatch::see(const trace::ImageHeader& process, std::string_view status) {
  Member& seen = member(process);
  if (is_slow_poll_ || seen.seen < process.started + slow_interval) {
    if (std::string membership = proc_text(process.pid, "cgroup"); membership != seen.membership) {
      group_of(membership);  // first, so that the kills that it starts from are none of this process's
      if (!trace::stat_of(process).is_unharmed()) return std::nullopt;
      seen.membership = std::move(membership);
    }
  }
  seen.lasting = trace::lasting_bytes(status);
  seen.seen = now();
  seen.job_memory.reset();
  if (const auto use = job_use(seen)) {
    // In steps, so that a job's every change does not lengthen each of its processes' samples.
    const std::uint64_t step = std::max<std::uint64_t>(use->limit / 256, 1);
    seen.job_memory = measure(trace::Reading::job_memory, use->bytes / step * step, use->limit);
  }
  return seen.job_memory;
}

std::optional<Cgroup::Use> JobWatch::job_use(const Member& member) {
  const std::optional<Cgroup::Use> use = group_of(member.membership).current_use();
  if (scheduler_limit_ == 0 || (use && use->limit <= scheduler_limit_)) return use;
  Cgroup::Use sum{0, scheduler_limit_};
  for (const auto& [id, other] : members_) sum.bytes += other.lasting;
  if (members_.size() == 1 || 2 * sum.bytes < sum.limit) return sum;
  // Pages that processes share have counted once for each. To tell those apart takes a walk over them all.
  if (now() - proportional_at_ > proportional_interval) {
    proportional_ = 0;
    for (const auto& [id, other] : members_) {
      const std::string rollup = proc_text(id.first, "smaps_rollup");
      proportional_ += trace::status_bytes(rollup, "Pss_Anon:") + trace::status_bytes(rollup, "Pss_Shmem:");
    }
    proportional_at_ = now();
  }
  return Cgroup::Use{std::min(sum.bytes, proportional_), sum.limit};
}

JobWatch::Kills JobWatch::with_more(const Kills& earlier, std::uint64_t count, const std::string& membership) const {
  std::vector<std::uint64_t> sizes;
  bool may_be_dying = false;
  for (const auto& [id, member] : members_) {
    if (member.membership != membership) continue;
    sizes.push_back(member.lasting);
    may_be_dying |= earlier.may_have_hit(member);
  }
  if (may_be_dying) count += earlier.count;
  std::ranges::sort(sizes, std::greater{});
  const double last_victim = count <= sizes.size() ? static_cast<double>(sizes[count - 1]) : 0;
  return {now(), count, std::max(static_cast<std::uint64_t>(victims_margin * last_victim), smallest_victim)};
}

void JobWatch::count_kills() {
  const std::uint64_t on_machine = machine_kills();
  const std::uint64_t before = std::exchange(machine_kills_, on_machine);
  for (auto& [membership, group] : groups_) {
    const std::optional<std::uint64_t> total = group.cgroup.kills();
    const auto [from, to] =
        total && group.total_kills ? std::pair(*group.total_kills, *total) : std::pair(before, on_machine);
    if (to > from) group.last = with_more(group.last, to - from, membership);
    group.total_kills = total;
  }
}

std::vector<trace::Measure> JobWatch::end(const trace::ImageHeader& process) {
  std::vector<trace::Measure> samples;
  if (process.exited == 0) {
    const Member& ended = member(process);
    count_kills();
    Group& group = group_of(ended.membership);
    const std::uint64_t limit = group.current_use().value_or(Cgroup::Use{}).limit;
    if (group.last.may_have_hit(ended)) {
      // Its series is written only when it changes, which does not show how long there was room.
      if (ended.job_memory && ended.seen > process.started) samples.push_back(*ended.job_memory);
      samples.push_back(measure(trace::Reading::killed, group.last.least_victim, limit));
    } else if (group.last.count != 0 && group.last.noticed + dying > now()) {
      samples.push_back(measure(trace::Reading::spared, 0, limit));
    }
  }
  members_.erase({process.pid, process.start_ticks});
  return samples;
}

}  // namespace tallymem::run
