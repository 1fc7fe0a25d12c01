#include "record/overwrite/search.h"

#include <sys/uio.h>

#include <algorithm>
#include <charconv>

#include "record/core/lane.h"
#include "record/overwrite/driver_heap.h"
#include "trace/proc_text.h"

namespace tallymem::record {
namespace {

/// All searches together may take this long, and this part of the time since the process began.
constexpr trace::Nanoseconds first_allowance = 50'000'000;
constexpr trace::Nanoseconds time_to_allowance = 100;

constexpr std::uint64_t max_resident = std::uint64_t{512} << 20;
constexpr std::uint64_t max_mapped = std::uint64_t{64} << 30;

/// A hook saves the caller's other registers just below its frame.
constexpr std::size_t saved_registers = 5;

/// What lies this close below the hook is left from calls that have returned.
constexpr std::uintptr_t dead_stack = 64 << 10;

constexpr std::size_t pages_at_once = 16;

std::atomic<bool> is_searching;
trace::Nanoseconds spent;
char text[8192];
std::uint64_t page_entries[4096];
std::uint64_t words[pages_at_once * trace::page_bytes / 8];

class Search {
 public:
  Search(std::span<Sought> sought, const HookFrame* frame)
      : sought_(sought), live_stack_(reinterpret_cast<std::uintptr_t>(frame) - 8 * saved_registers) {}

  bool everything() {
    const File maps("/proc/self/maps", O_RDONLY);
    std::size_t kept = 0;
    for (std::size_t got = 0; (got = maps.read({text + kept, sizeof text - kept}).size()) != 0;) {
      std::string_view rest(text, kept + got);
      for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
        if (!mapping({rest.data(), end})) return false;
        if (std::ranges::all_of(sought_, &Sought::is_found)) return true;
      }
      std::memmove(text, rest.data(), kept = rest.size());
    }
    return kept == 0 && has_seen_stack_;
  }

 private:
  bool mapping(std::string_view line) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    const char* at = std::from_chars(line.begin(), line.end(), start, 16).ptr;
    const std::string_view access(std::from_chars(at + 1, line.end(), end, 16).ptr + 1, 4);
    std::string_view path = line;
    path.remove_prefix(std::min(line.find('/'), line.size()));
    // A device's own pages may be registers, and the trace has every address.
    const bool is_device = path.starts_with("/dev/") && !path.starts_with("/dev/zero") && !path.starts_with("/dev/shm");
    const bool is_trace = access[3] == 's' && path.find(trace::segment_prefix) != std::string_view::npos;
    if (!access.starts_with("rw") || is_device || is_trace) return true;
    mapped_ += end - start;
    if (mapped_ > max_mapped) return false;
    const auto has = [=](std::uintptr_t address) { return start <= address && address < end; };
    has_seen_stack_ |= has(live_stack_);
    // A thread's own storage lies at the top of its stack. A fiber's stack may have live data just below it.
    is_in_own_stack_ =
        has(live_stack_) && (line.ends_with("[stack]") || has(reinterpret_cast<std::uintptr_t>(&this_thread)));
    for (; start < end; start += std::size(page_entries) * trace::page_bytes) {
      if (!pages(start, std::min(std::size(page_entries), (end - start) / trace::page_bytes), access[3] == 's'))
        return false;
    }
    return true;
  }

  /// Only those that the process may have written, so that the search takes no memory and reads no file.
  bool pages(std::uintptr_t start, std::size_t count, bool is_shared) {
    constexpr std::uint64_t present = 1UL << 63, swapped = 1UL << 62, of_file = 1UL << 61;
    const std::span entries(page_entries, count);
    if (!page_map_.read_at(start / trace::page_bytes * 8, std::as_writable_bytes(entries))) return false;
    const auto is_written = [=](std::uint64_t entry) {
      return (entry & present) != 0 && (is_shared || (entry & of_file) == 0);
    };
    for (std::size_t page = 0, run = 0; page < count; page += std::max<std::size_t>(run, 1)) {
      for (run = 0; run < pages_at_once && page + run < count && is_written(entries[page + run]);) ++run;
      seen_ += run * trace::page_bytes;
      if ((entries[page] & swapped) != 0 || seen_ > max_resident) return false;
      if (run != 0 && !look_at(start + page * trace::page_bytes, run * trace::page_bytes)) return false;
    }
    return true;
  }

  /// Through the kernel, since another thread may unmap them meanwhile.
  bool look_at(std::uintptr_t start, std::size_t bytes) {
    const iovec to{words, bytes};
    const iovec from{reinterpret_cast<void*>(start), bytes};
    if (sys(SYS_process_vm_readv, image.header->pid, &to, 1, &from, 1, 0) != static_cast<long>(bytes)) return false;
    for (Sought& one : sought_) {
      // A packed structure may have a pointer on any multiple of 4.
      for (std::size_t at = 0; at + 8 <= bytes && !one.is_found; at += 4) {
        std::uint64_t word = 0;
        __builtin_memcpy(&word, reinterpret_cast<const char*>(words) + at, sizeof word);
        if (one.allocation.is_reached_by(word)) [[unlikely]] {
          // Two small numbers side by side often look like an address within a large allocation.
          const bool is_start = word + one.allocation.negated_address == 0;
          one.is_found = (is_start || at % 8 == 0) && is_programs(start + at);
        }
      }
    }
    return true;
  }

  [[nodiscard]] bool is_programs(std::uintptr_t address) const {
    const bool is_dead = is_in_own_stack_ && address < live_stack_ && live_stack_ - address < dead_stack;
    const bool is_ours = address - reinterpret_cast<std::uintptr_t>(words) < sizeof words;
    return !is_dead && !is_ours && !driver_heap::has(address);
  }

  std::span<Sought> sought_;
  std::uintptr_t live_stack_;
  std::uint64_t mapped_ = 0;
  std::uint64_t seen_ = 0;
  File page_map_{"/proc/self/pagemap", O_RDONLY};
  bool has_seen_stack_ = false;
  bool is_in_own_stack_ = false;
};

bool is_within_reach() {
  const std::string_view status = File("/proc/self/status", O_RDONLY).read(text);
  // A filter may kill the process for a call that it does not expect.
  const bool is_filtered =
      trace::status_bytes(status, "Seccomp:") != 0 && trace::status_bytes(status, "NoNewPrivs:") != 0;
  return !status.empty() && !is_filtered &&
         trace::status_bytes(status, "RssAnon:") + trace::status_bytes(status, "RssShmem:") <= max_resident;
}

}  // namespace

bool search_for_copies(std::span<Sought> sought, const HookFrame* frame) {
  if (!driver_heap::is_followed() || is_searching.exchange(true)) return false;
  const trace::Nanoseconds began = now();
  const bool has_time = spent < first_allowance + (began - image.header->started) / time_to_allowance;
  const bool is_whole = has_time && is_within_reach() && Search(sought, frame).everything();
  spent += now() - began;
  is_searching = false;
  return is_whole;
}

void forget_parent_searches() {
  is_searching = false;
  spent = 0;
}

}  // namespace tallymem::record
