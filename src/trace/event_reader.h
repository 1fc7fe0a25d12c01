#pragma once

#include <queue>
#include <vector>

#include "trace/event.h"
#include "trace/folder.h"
#include "trace/lane_reader.h"

namespace tallymem::trace {

/// The size of an image's events and samples.
std::uint64_t recorded_bytes(const Image& image);

/// Gives an image's events in time order, and last a mark for its end. Where events are missing it gives a mark for a
/// gap. It skips cancelled records and those that it does not know. It has cache lines of its own, since it may run
/// on another thread than its neighbours in memory.
class alignas(64) EventReader {
 public:
  explicit EventReader(const Image& image);

  /// False at the end.
  bool next(Event& event);

  /// Whether the files have lost events, as far as they have been read.
  [[nodiscard]] bool damaged() const { return damaged_; }

  /// How far it has got. This rises to `recorded_bytes`, less what the threads left unused of their chunks.
  [[nodiscard]] std::uint64_t bytes_read() const { return files_.bytes_read(); }

 private:
  struct Waiting {
    Nanoseconds time;
    std::uint32_t lane;
    friend bool operator>(const Waiting& a, const Waiting& b) {
      return std::tie(a.time, a.lane) > std::tie(b.time, b.lane);
    }
  };
  static constexpr std::uint32_t no_lane = ~0U;

  void add_lane(std::vector<Stretch> stretches);
  bool advance();
  void note_damage(LaneReader& lane);

  ImageFiles files_;
  Mark end_;
  std::vector<LaneReader> lanes_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::uint32_t current_ = no_lane;
  Nanoseconds time_;
  bool unread_ = false;  // the current lane's record has yet to be given
  bool gap_ = false;
  bool damaged_ = false;
  bool ended_ = false;
};

}  // namespace tallymem::trace
