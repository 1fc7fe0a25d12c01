#pragma once

#include "record/core/lane.h"
#include "record/scan/ending.h"
#include "record/scan/headroom.h"
#include "record/scan/threads.h"
#include "trace/scan_format.h"

namespace tallymem::record::scan {

/// The beginning of pages that a fork leaves out.
struct Excerpt {
  std::uint64_t start;
  std::uint64_t bytes;
  std::span<const std::uint64_t> words;
};

/// What a scan is given beside the process's memory.
struct Snapshot {
  trace::ScanOccasion occasion;
  trace::Nanoseconds time;
  trace::ImageHeader* header;
  /// Counts the image's scans from 1. Each waits for the one before, which is made by that process.
  std::uint32_t number;
  int earlier_scanner;
  Headroom headroom;
  /// The first is the one that asked for it.
  Vector<Thread> threads;
  /// The program has given these to the kernel to keep.
  Vector<std::uint64_t> kernels_words;
  Vector<Excerpt> excerpts;
  /// Why it cannot show that anything is lost, if so.
  trace::Hindrance doubt;
};

/// Forks one off and has it scanned, or writes why not. Gives for how long the thread was held up.
trace::Nanoseconds take_snapshot(Lane& lane, trace::ScanOccasion occasion, std::uint64_t anonymous_bytes);

/// The whole life of the forked process.
[[noreturn]] void scan_snapshot(Snapshot& snapshot);

void forget_parent_snapshots();

}  // namespace tallymem::record::scan
