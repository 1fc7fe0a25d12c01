// The records of the scans that follow a process's pointers.
#pragma once

#include "trace/interpreter_format.h"

namespace tallymem::trace {

inline constexpr const char* scan_prefix = "scan-";
inline constexpr const char* roots_file = "roots";

enum class ScanOccasion : std::uint8_t {
  rise,
  overwriting,  // a variable that held a device's address has received another
  failure,
  limit,
  exit,  // `main` has returned, or `exit` was called
  end,   // after the handlers and destructors that run then
};

constexpr bool is_at_exit(ScanOccasion occasion) { return occasion >= ScanOccasion::exit; }

/// Why a scan was not made. From `managed_memory` on it was, and cannot show that anything is lost.
enum class Hindrance : std::uint8_t {
  none,
  unfinished,
  no_snapshot,
  no_memory,
  pinned_pages,
  no_room_in_trace,
  too_sparse,
  managed_memory,
  kernel_queues,
  shared_memory,
  hidden_pages,
};

constexpr bool was_made(Hindrance hindrance) {
  return hindrance == Hindrance::none || hindrance >= Hindrance::managed_memory;
}

enum class Reach : std::uint8_t {
  held,
  on_stack,   // a stack or a register points straight to it
  ended,      // only the frames of `main` and its callees, or memory that was freed, lead to it at the exit
  on_device,  // nothing on the host leads to it, and its address may have gone to a device
  // No pointer leads to these.
  lost,
  behind,    // but for one in a lost allocation
  in_cycle,  // but for those of a lost cycle, which it is in or behind
};
inline constexpr std::size_t reach_count = 7;

constexpr bool is_lost(Reach reach) { return reach >= Reach::lost; }

/// What a scan found of one allocation or object. Those of one lost structure come together.
struct Verdict {
  static constexpr Type type = Type::verdict;
  Head head;
  std::uint64_t key;
  /// Of the lost structure that it is part of: the key of its first block, and what the heap takes for that.
  std::uint64_t first;
  std::uint32_t first_bytes;
  /// How many it stands for, where there are too many to write.
  std::uint32_t weight;
  KeeperId root;
  Layer layer;
  Reach reach;
  std::uint8_t is_object;  // the key is an `ObjectKey`
  std::uint8_t leads_on;   // it is the first block of a structure that has more
  std::uint16_t unused;
};

/// Ends a scan's verdicts, which all have the time of its snapshot. The thread that asked for it writes one too, as a
/// request, with `Hindrance::unfinished` if the scan has begun.
struct Scan {
  static constexpr Type type = Type::scan;
  Head head;
  std::uint64_t bytes_read;
  /// In the thread's record, for how long the program stood still; in the scan's own, its processor time.
  Nanoseconds took;
  /// What the scan's own tables came to.
  std::uint64_t extra_bytes;
  /// Those whose registers could not be read.
  std::uint32_t unseen_threads;
  ScanOccasion occasion;
  Hindrance hindrance;
  std::uint8_t is_request;
  std::uint8_t unused;
};

/// Where the first pointer of a path lies.
enum class Anchor : std::uint8_t {
  opaque,          // in memory of which nothing is known
  static_data,     // at `address` in the module's file
  thread_storage,  // at `address` within the module's thread-local storage
  frame,           // at `offset` from the canonical frame address of the call that will return to `address`
  in_register,     // in the register with the DWARF number `offset`, for that call
};

/// A pointer outside the heap, and the way on from it.
struct RootPlace {
  static constexpr std::size_t max_steps = 3;
  std::uint64_t address;
  std::int64_t offset;
  /// The stack pointer and the frame pointer of that call, less its canonical frame address.
  std::int32_t stack_pointer;
  std::int32_t frame_pointer;
  /// Each is where the next pointer lies, from the address that the one before points to.
  std::int32_t steps[max_steps];
  std::uint8_t step_count;
  Anchor anchor;
  std::uint16_t unused;
  friend bool operator==(const RootPlace&, const RootPlace&) = default;
};

/// Roots are numbered from here among the keepers, and the earlier steps of their paths from `first_step_id`.
inline constexpr std::uint32_t first_root_id = 0xc000, first_step_id = 0x4000;

/// Stands for memory of which nothing is known, and has no entry.
inline constexpr KeeperId opaque_root{0xffff};

/// Followed by the path of its module.
struct RootEntry {
  static constexpr Type type = Type::root;
  Head head;
  std::uint32_t length;
  KeeperId id;
  std::uint16_t build_id_length;
  std::uint8_t build_id[32];
  RootPlace place;
};

// A file of scans has records of one size.
static_assert(sizeof(Verdict) == sizeof(Measure) && sizeof(Scan) == sizeof(Measure) && sizeof(RootEntry) == 96);

}  // namespace tallymem::trace
