// The page by which a run's processes keep their trace within its limit. Each maps it shared, and takes from it before
// it makes a file longer, so the limit holds whether or not `run` is there to make room.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>

#include "trace/format.h"

namespace tallymem::trace {

inline constexpr const char* allowance_file = "allowance";
inline constexpr const char* boot_id_path = "/proc/sys/kernel/random/boot_id";
inline constexpr std::uint64_t allowance_magic = 0x574f4c'4c41'4d54;  // "TMALLOW"

inline constexpr std::uint64_t default_max_trace = std::uint64_t{1} << 30;
inline constexpr std::uint64_t least_max_trace = 1 << 20;

constexpr std::uint64_t in_pages(std::uint64_t bytes) { return (bytes + page_bytes - 1) / page_bytes * page_bytes; }

/// For a process that has so much of the limit to itself.
constexpr std::uint64_t chunk_bytes_for_share(std::uint64_t share) {
  return std::clamp<std::uint64_t>(std::bit_floor(share / 256), page_bytes, max_chunk_bytes);
}

/// What no recorder counts: the run's folder and its own files, of which the symbols come last.
constexpr std::uint64_t set_aside(std::uint64_t limit) { return 4 * page_bytes + limit / 32; }

/// Each costs time in every report, however little it holds.
constexpr std::uint64_t most_ended_images(std::uint64_t limit) { return std::max<std::uint64_t>(limit >> 17, 32); }

/// The processes that a trace lacks for the sake of its limit.
struct Omissions {
  /// They had ended, and were removed.
  std::uint64_t removed = 0;
  /// Those of them that had a problem like one in a process that was kept.
  std::uint64_t removed_with_problem = 0;
  /// The most that any of them had resident.
  std::uint64_t removed_peak = 0;
  /// They began when there was no room.
  std::uint64_t turned_away = 0;
  friend bool operator==(const Omissions&, const Omissions&) = default;
};

struct Allowance {
  /// Later ones may still have room when earlier ones have none.
  enum class Use { events, names, checkpoint };

  std::uint64_t magic = allowance_magic;
  /// Pages are not shared between hosts.
  char boot_id[40] = {};
  std::uint64_t limit = default_max_trace;
  /// What events must leave free, so that a new checkpoint can be written before the old one goes.
  std::uint64_t reserve = 0;
  /// Each thread's last chunk has to stay, so they are smaller where many processes share the limit.
  std::uint64_t largest_chunk = max_chunk_bytes;
  /// New images' folders are numbered from here, so that none has the name of one that was removed.
  std::uint64_t first_number = 0;
  Omissions omissions;
  /// How many images have begun.
  std::uint64_t images = 0;
  /// In whole pages of each file and folder.
  std::uint64_t used = 0;
  /// The part of that in dictionaries, which cannot be folded.
  std::uint64_t in_dictionaries = 0;
  /// Set by each try to make room: how long to wait before the next, unless much more is written.
  Nanoseconds rest = 0;

  static std::uint64_t read(std::uint64_t& field) { return std::atomic_ref(field).load(std::memory_order_relaxed); }

  std::uint64_t ceiling(Use use) {
    const std::uint64_t kept = std::min(read(reserve), limit);
    return limit - (use == Use::events ? kept : use == Use::names ? kept / 4 * 3 : 0);
  }

  /// From here on, room is made.
  std::uint64_t halfway() { return (ceiling(Use::events) + read(in_dictionaries)) / 2; }

  /// Without this bound, a program with very many stacks would leave no room for events for good.
  bool has_room_for_stacks() { return read(in_dictionaries) < limit / 2; }

  [[nodiscard]] bool take(std::uint64_t bytes, Use use) {
    for (std::uint64_t before = read(used); before + bytes <= ceiling(use);) {
      if (std::atomic_ref(used).compare_exchange_weak(before, before + bytes)) return true;
    }
    return bytes == 0;
  }

  void give_back(std::uint64_t bytes) {
    for (std::uint64_t before = read(used);
         !std::atomic_ref(used).compare_exchange_weak(before, before - std::min(before, bytes));) {
    }
  }

  /// Chunks share a segment up to this size. One thread that never fills its chunk keeps the whole segment.
  std::uint64_t shared_segment_bytes() { return std::min<std::uint64_t>(read(largest_chunk), 256 << 10); }
};

}  // namespace tallymem::trace
