#include "run/job_limit.h"

#include <sstream>

#include "trace/file.h"
#include "trace/format.h"
#include "trace/proc_text.h"

namespace tallymem::run {
namespace {

namespace fs = std::filesystem;

bool lists(std::string_view list, std::string_view word) {
  return ("," + std::string(list) + ",").find("," + std::string(word) + ",") != std::string::npos;
}

/// The number on the line that starts with this name.
std::optional<std::uint64_t> counter(const std::string& text, std::string_view name) {
  const std::size_t at = ("\n" + text).find("\n" + std::string(name) + " ");
  if (at == std::string::npos) return std::nullopt;
  return trace::leading_number(std::string_view(text).substr(at + name.size()));
}

std::uint64_t number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? trace::leading_number(value) : 0;
}

}  // namespace

Cgroup::Cgroup(std::string_view membership, std::string_view mounts) {
  std::optional<fs::path> own;
  std::istringstream lines{std::string(membership)};
  for (std::string number, controllers, path;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    // Where there are both, memory belongs to the first version.
    if (!lists(controllers, "memory") && (own || !controllers.empty())) continue;
    own = path;
    is_version_2_ = controllers.empty();
  }
  lines = std::istringstream{std::string(mounts)};
  for (std::string line; own && std::getline(lines, line);) {
    std::string skipped, root, place, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> root >> place;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> skipped >> type >> skipped >> options;
    const fs::path within = own->lexically_relative(root);
    if (!(is_version_2_ ? type == "cgroup2" : type == "cgroup" && lists(options, "memory")) || within.empty() ||
        *within.begin() == "..")
      continue;
    folders_ = {place};
    for (const fs::path& name : within) {
      if (name != ".") folders_.insert(folders_.begin(), folders_.front() / name);
    }
    return;
  }
}

std::optional<Cgroup::Use> Cgroup::use() const {
  const fs::path* tightest = nullptr;
  std::uint64_t lowest = trace::address_space_bytes;
  for (const fs::path& folder : folders_) {
    const std::uint64_t limit = trace::leading_number(
        trace::InputFile(folder / (is_version_2_ ? "memory.max" : "memory.limit_in_bytes")).text());
    if (limit != 0 && limit <= lowest) std::tie(tightest, lowest) = std::pair(&folder, limit);
  }
  if (tightest == nullptr) return std::nullopt;
  const std::string stat = trace::InputFile(*tightest / "memory.stat").text();
  return Use{counter(stat, is_version_2_ ? "anon" : "total_rss").value_or(0) +
                 counter(stat, is_version_2_ ? "shmem" : "total_shmem").value_or(0),
             lowest};
}

bool Cgroup::exists() const {
  std::error_code ignored;
  return !folders_.empty() && fs::exists(folders_.front(), ignored);
}

std::optional<std::uint64_t> Cgroup::kills() const {
  if (folders_.empty()) return std::nullopt;
  // From Linux 5.2 on, memory.events also counts the cgroups below.
  for (const char* file : {"memory.oom_control", "memory.events.local", "memory.events"}) {
    if (const auto count = counter(trace::InputFile(folders_.front() / file).text(), "oom_kill")) return count;
  }
  return std::nullopt;
}

std::uint64_t machine_kills() { return counter(trace::InputFile("/proc/vmstat").text(), "oom_kill").value_or(0); }

std::uint64_t scheduler_limit() {
  constexpr std::uint64_t most = 1 << 26;  // of MiB, or of cores
  const std::uint64_t for_host = number_in("SLURM_MEM_PER_NODE");
  const std::uint64_t mebibytes =
      for_host != 0 ? for_host
                    : std::min(number_in("SLURM_MEM_PER_CPU"), most) * std::min(number_in("SLURM_CPUS_ON_NODE"), most);
  return mebibytes < most ? mebibytes << 20 : 0;
}

}  // namespace tallymem::run
