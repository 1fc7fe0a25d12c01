#pragma once

#include <map>
#include <optional>
#include <vector>

#include "trace/lane_reader.h"

namespace tallymem::trace {

/// Finds each chunk of an image's segments once, though they may still be growing.
class ChunkFinder {
 public:
  using Lanes = std::map<std::uint64_t, std::vector<Stretch>>;

  /// Those that are new since the last call, with all earlier chunks of their lanes that exist. `horizon` is the
  /// image's.
  Lanes find_more(ImageFiles& files, std::optional<Nanoseconds> horizon);

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  /// Pages that were no chunk: not yet written, or left by a thread that was killed while it made one.
  struct Blank {
    std::uint32_t segment;
    std::uint64_t start;
    std::uint64_t end;
    /// When a chunk beyond it was first seen.
    std::optional<Nanoseconds> passed;
  };

  void add_segments(ImageFiles& files);
  void search(const InputFile& file, Blank blank, Lanes& lanes);
  [[nodiscard]] bool is_passed(const Blank& blank) const { return std::pair(blank.segment, blank.start) < furthest_; }

  std::vector<Blank> blanks_;
  std::optional<std::uint32_t> last_segment_;
  std::pair<std::uint32_t, std::uint64_t> furthest_;
  std::uint64_t count_ = 0;
};

/// Where the whole samples end. `run` may be in the middle of appending, so a part of one is no damage.
std::uint64_t end_of_samples(const InputFile& file);

/// Where the stretch's records end by now.
std::uint64_t published_end(const InputFile& file, const Stretch& stretch);

}  // namespace tallymem::trace
