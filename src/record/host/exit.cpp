// The census at the exit, which `run` comes too late for.
#include "census/census.h"
#include "record/host/backend.h"
#include "record/host/call.h"
#include "record/host/other_threads.h"
#include "record/scan/backend.h"

namespace tallymem::record::host {
namespace {

/// The kernel walks every page for it. A larger process has lived long enough for `run` to have seen it.
constexpr std::uint64_t max_resident = 1 << 30;
constexpr census::Effort effort{.links = 256, .pages = 1 << 17};

census::Room room;
std::atomic<int> taken_by;

struct ThisProcess {
  File smaps_file{"/proc/self/smaps", O_RDONLY};
  File page_file{"/proc/self/pagemap", O_RDONLY};
  /// Last, in case descriptors run out: with no map of pages, the free blocks that it shows would all seem absent.
  File memory_file{"/proc/self/mem", O_RDONLY};

  [[nodiscard]] std::size_t smaps(std::size_t offset, std::span<char> text) const {
    return smaps_file.read(offset, text);
  }
  [[nodiscard]] bool memory(std::uint64_t address, std::span<std::uint64_t> words) const {
    return memory_file.read_at(address, std::as_writable_bytes(words));
  }
  [[nodiscard]] bool page_map(std::uint64_t page, std::span<std::uint64_t> words) const {
    return page_file.read_at(8 * page, std::as_writable_bytes(words));
  }
};

bool is_small() {
  return trace::status_bytes(File("/proc/self/status", O_RDONLY).read(room.text), "VmRSS:") <= max_resident;
}

}  // namespace

void on_exit() {
  if (!is_own_process() || image.header->host.mode == trace::HostMode::off || image.header->chunks == 0 ||
      taken_by.exchange(image.header->pid) == image.header->pid) {
    return;
  }
  if (!is_small()) return;
  const OtherThreads others = other_threads({reinterpret_cast<char*>(room.words), sizeof room.words});
  Lane* lane = others == OtherThreads::unknown ? nullptr : lane_to_acquire();
  if (lane == nullptr) return;
  const Busy busy(*lane);
  const auto write = [lane, time = now()](trace::Region region) {
    region.head.time = time;
    lane->writer.write(region);
  };
  // The program's objects are destroyed by now. Threads that it has left running would have the time to use them.
  if (others == OtherThreads::may_run) return write({.area = trace::Area::end_at_exit});
  const ThisProcess process;
  census::Census census(process, room, image.header->host.heap, effort, write);
  if (scan::has_snapshot()) census.leave_out_snapshot();
  if (census.take()) write({.area = trace::Area::end_at_exit});
}

}  // namespace tallymem::record::host
