#include "record/scan/headroom.h"

#include "record/scan/bare_file.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

/// What a program can touch while the snapshot waits for a processor.
constexpr std::int64_t least_margin = 16 << 20;

template <class Folder>
std::string_view text_in(Folder folder, std::string_view file, std::span<char> room) {
  return BareFile((folder << "/" << file).c_str()).read(room);
}

/// `part` of the limit is left alone.
std::int64_t within(std::uint64_t limit, std::uint64_t used, int part) {
  const auto whole = static_cast<std::int64_t>(limit);
  return whole - static_cast<std::int64_t>(used) - std::max(whole / part, least_margin);
}

std::int64_t on_machine() {
  char room[2048], setting[2];
  const std::string_view text = BareFile("/proc/meminfo").read(room);
  const auto bytes = [text](std::string_view label) { return trace::status_bytes(text, label); };
  const std::uint64_t total = bytes("MemTotal:");
  if (total == 0) return INT64_MAX;
  const std::int64_t free = within(total, total - bytes("MemAvailable:"), 50);
  const bool is_strict = BareFile("/proc/sys/vm/overcommit_memory").read(setting).starts_with('2');
  return is_strict ? std::min(free, within(bytes("CommitLimit:"), bytes("Committed_AS:"), 10)) : free;
}

}  // namespace

void Headroom::find_limits() {
  *this = {};
  BareFile("/proc/self/cgroup").for_each_line([this](std::string_view line) {
    constexpr std::string_view version_1 = ":memory:", version_2 = "0::";
    if (const std::size_t at = line.find(version_1); at != std::string_view::npos) {
      line.remove_prefix(at + version_1.size());
      find_limit("/sys/fs/cgroup/memory", line);
    } else if (line.starts_with(version_2) && limit_ == 0) {
      line.remove_prefix(version_2.size());
      is_version_2_ = true;
      find_limit("/sys/fs/cgroup", line);
    }
  });
}

/// A container has its own cgroup mounted at the top, whatever its path.
void Headroom::find_limit(std::string_view mount, std::string_view path) {
  for (bool is_top = false; !is_top; path.remove_suffix(path.size() - std::min(path.rfind('/'), path.size()))) {
    is_top = path.find('/') == std::string_view::npos;
    Folder folder;
    folder << mount << path;
    char room[32];
    const std::uint64_t limit =
        trace::leading_number(text_in(folder, is_version_2_ ? "memory.max" : "memory.limit_in_bytes", room));
    if (limit == 0 || limit >= trace::address_space_bytes || (limit_ != 0 && limit >= limit_)) continue;
    limit_ = limit;
    folder_ = folder;
  }
}

std::int64_t Headroom::in_cgroup() const {
  char room[4096];
  std::uint64_t used =
      trace::leading_number(text_in(folder_, is_version_2_ ? "memory.current" : "memory.usage_in_bytes", room));
  const std::string_view stat = text_in(folder_, "memory.stat", room);
  // The kernel drops the pages of files before it kills.
  for (const std::string_view label : {is_version_2_ ? "\ninactive_file " : "\ntotal_inactive_file ",
                                       is_version_2_ ? "\nactive_file " : "\ntotal_active_file "})
    used -= std::min(used, trace::status_bytes(stat, label) >> 10);
  return within(limit_, used, 10);
}

std::int64_t Headroom::bytes() const { return std::min(on_machine(), limit_ != 0 ? in_cgroup() : INT64_MAX); }

}  // namespace tallymem::record::scan
