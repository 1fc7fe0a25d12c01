#pragma once

#include <map>
#include <optional>
#include <vector>

#include "trace/lane_reader.h"

namespace tallymem::trace {

/// Finds each chunk of an image's segments once, though they may still be growing.
class ChunkFinder {
 public:
  /// After every number that a chunk's lane can have.
  static constexpr std::uint64_t samples_lane = std::uint64_t{1} << 32, scans_lane = samples_lane + 1;

  using Lanes = std::map<std::uint64_t, std::vector<Stretch>>;

  /// Those that are new since the last call, with all earlier chunks of their lanes that exist. `horizon` is the
  /// image's.
  Lanes find_more(ImageFiles& files, std::optional<Nanoseconds> horizon);

  /// The segments and files of samples that it has seen; or only those of which it has found all that they can hold.
  [[nodiscard]] std::set<std::uint32_t> segments(bool only_complete) const;

 private:
  /// Pages that were no chunk: not yet written, or left by a thread that was killed while it made one.
  struct Blank {
    std::uint32_t segment;
    std::uint64_t start;
    std::uint64_t end;
    /// When a chunk beyond it was first seen.
    std::optional<Nanoseconds> passed;
  };

  void add_segments(const ImageFiles& files);
  void search(const InputFile& file, Blank blank, Lanes& lanes);
  [[nodiscard]] bool is_passed(const Blank& blank) const { return std::pair(blank.segment, blank.start) < furthest_; }

  std::vector<Blank> blanks_;
  std::set<std::uint32_t> segments_;
  std::pair<std::uint32_t, std::uint64_t> furthest_;
  /// Passed over by the latest search.
  std::uint64_t blank_bytes_ = 0;
};

/// Where the whole samples end. `run` may be in the middle of appending, so a part of one is no damage.
std::uint64_t end_of_samples(const InputFile& file);

/// Where the stretch's records end by now.
std::uint64_t published_end(const InputFile& file, const Stretch& stretch);

}  // namespace tallymem::trace
