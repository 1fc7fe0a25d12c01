// The life of a snapshot.
#include "record/scan/job.h"

#include <sys/resource.h>

#include <cstdlib>

#include "record/scan/bare_file.h"
#include "record/scan/inventory.h"
#include "record/scan/losses.h"
#include "record/scan/roots.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

using trace::Hindrance;

/// The verdicts that are written where every block is recorded.
constexpr std::uint64_t most_reached = 1 << 15, most_lost = 1 << 15, most_lost_at_exit = 1 << 19;

/// Each byte that is read takes the program as long as it needs to touch a few.
constexpr std::uint64_t least_between_checks = 512 << 10, headroom_to_check = 64;

Snapshot* current;
std::uint64_t resident_at_start, bytes_covered;

std::uint64_t own_resident() {
  char room[4096];
  return trace::status_bytes(BareFile("/proc/self/status").read(room), "RssAnon:");
}

trace::Scan record_of(Hindrance hindrance) {
  timespec used{};
  sys(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
  return {.head = {.time = current->time},
          .bytes_read = bytes_covered,
          .took = static_cast<trace::Nanoseconds>(used.tv_sec * 1'000'000'000 + used.tv_nsec),
          .extra_bytes = std::max(own_resident(), resident_at_start) - resident_at_start,
          .unseen_threads = static_cast<std::uint32_t>(std::ranges::count_if(current->threads, &Thread::is_unseen)),
          .occasion = current->occasion,
          .hindrance = hindrance};
}

[[noreturn]] void end() {
  std::atomic_ref(image.header->scans_ended).store(current->number);
  for (;;) sys(SYS_exit, 0);
}

/// It must not pass for the program, keep its folder in use, or be spared when memory runs out.
void stand_apart() {
  static_cast<void>(BareFile("/proc/self/oom_score_adj", O_WRONLY).write(std::as_bytes(std::span("1000", 4))));
  sys(SYS_chdir, "/");
  char room[4096];
  const std::size_t size = BareFile("/proc/self/cmdline").read(room).size();
  // Unless the program has made that name point elsewhere.
  if (char* name = program_invocation_name; size != 0 && name != nullptr && name > reinterpret_cast<char*>(environ) &&
                                            is_page_readable(reinterpret_cast<std::uintptr_t>(name) + size - 1) &&
                                            std::string_view(name, size) == std::string_view(room, size)) {
    std::memset(name, 0, size);
    std::copy_n(trace::scanner_name, std::min(size - 1, std::strlen(trace::scanner_name)), name);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    sys(SYS_getrlimit, resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    sys(SYS_setrlimit, resource, &limit);
  }
}

void wait_for_turn() {
  Text<32> path;
  path << "/proc/" << static_cast<std::uint64_t>(current->earlier_scanner) << "/stat";
  char room[1024];
  constexpr timespec moment{.tv_nsec = 200'000};
  while (std::atomic_ref(image.header->scans_ended).load() + 1 < current->number &&
         trace::is_scanner(BareFile(path.c_str()).read(room))) {
    if (current->headroom.bytes() < 0) sys(SYS_exit, 0);
    sys(SYS_nanosleep, &moment, 0);
  }
}

bool has_managed_memory() {
  bool has_any = false;
  devices::all().for_each([&](const Range& range) { has_any |= range.is_managed; });
  return has_any;
}

bool is_any_wanted(Graph& graph, const Verdicts& verdicts) {
  bool is_any = false;
  graph.for_each_pending([&](const Node& node) { is_any = is_any || verdicts.is_wanted(node); });
  return is_any;
}

void scan(Snapshot& snapshot) {
  const MemoryMap memory;
  memory.for_each_written({0, trace::address_space_bytes}, [](Span span) { bytes_covered += span.end - span.start; });
  Graph& graph = *new (zeros<Graph>(1)) Graph(memory);
  Paths paths;
  Verdicts verdicts(graph, paths);
  Flood flood(graph, paths, verdicts);
  Roots roots(graph, flood, snapshot);
  verdicts.write_at_most(most_reached);
  roots.flood_from_live();

  if (memory.lacks_shared_pages()) snapshot.doubt = Hindrance::shared_memory;
  // To read it would move its pages from the device.
  if (has_managed_memory()) snapshot.doubt = Hindrance::managed_memory;
  const bool is_at_exit = trace::is_at_exit(snapshot.occasion);
  verdicts.write_at_most(is_at_exit ? most_lost_at_exit : most_lost);
  if (snapshot.doubt == Hindrance::none && is_any_wanted(graph, verdicts)) {
    roots.flood_from_unaligned();
    if (is_at_exit) roots.flood_from_remains();
    judge_losses(graph, verdicts);
  }
  if (!verdicts.write(record_of(snapshot.doubt))) give_up(Hindrance::no_room_in_trace);
}

}  // namespace

void give_up(Hindrance hindrance) {
  static_cast<void>(write_scan({}, record_of(hindrance)));
  end();
}

void check_headroom() {
  const std::int64_t headroom = current->headroom.bytes();
  if (headroom < 0) give_up(Hindrance::no_memory);
  next_check = work_done + std::max(least_between_checks, static_cast<std::uint64_t>(headroom) / headroom_to_check);
}

void scan_snapshot(Snapshot& snapshot) {
  current = &snapshot;
  image.header = snapshot.header;
  File::forget_parent();
  stand_apart();
  wait_for_turn();
  resident_at_start = own_resident();
  next_check = least_between_checks;
  scan(snapshot);
  end();
}

}  // namespace tallymem::record::scan
