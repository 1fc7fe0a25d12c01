#pragma once

#include <queue>
#include <vector>

#include "trace/chunk_finder.h"
#include "trace/event.h"
#include "trace/folder.h"
#include "trace/lane_reader.h"

namespace tallymem::trace {

/// The size of an image's events and samples.
std::uint64_t recorded_bytes(const Image& image);

/// Gives an image's events in time order, and last a mark for its end. Where events are missing it gives a mark for a
/// gap. It skips cancelled records and those that it does not know. It has cache lines of its own, since it may run
/// on another thread than its neighbours in memory. Of a running process it gives those up to the image's horizon.
class alignas(64) EventReader {
 public:
  /// One that follows gives no mark for the end while the image has a horizon, and one that folds never does.
  enum class Purpose { read, follow, fold };

  explicit EventReader(const Image& image, Purpose purpose = Purpose::read, const Position& start = {});

  /// It will end once it has left about so many bytes of chunks behind.
  void stop_after(std::uint64_t bytes) { stop_after_ = bytes; }
  /// After the events that it has given.
  [[nodiscard]] Position position() const;
  /// The files that a reader which starts from there has no use for, and that nothing more is written to.
  [[nodiscard]] std::vector<std::filesystem::path> spent_files() const;

  /// False at the end.
  bool next(Event& event);

  /// What has come to light about the events already given. The recorder flags a release only after its call, and a
  /// thread may be held up between stamping an event and publishing it.
  enum class Hindsight {
    sound,
    blurred,  // a reader that began now would give the same holdings, by events in another order or with other flags
    wrong,    // a release has been cancelled
  };

  /// For one that follows, once `next` has returned false: goes on to the image as it is now.
  Hindsight go_on(const Image& image);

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
  static constexpr Nanoseconds no_horizon = ~Nanoseconds{0};

  struct GivenRelease {
    RecordPlace place;
    char flags;
  };

  void take_in(const Image& image);
  void remember_release(const Event& event);
  Hindsight check_releases();
  bool advance();
  void note_damage(LaneReader& lane);

  ImageFiles files_;
  ChunkFinder chunks_;
  Mark end_{};
  std::map<std::uint64_t, std::uint32_t> lane_of_;
  /// By lane and layer, since calls nest. Only these can still be in progress.
  std::map<std::pair<std::uint32_t, Layer>, GivenRelease> last_releases_;
  std::vector<LaneReader> lanes_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::uint32_t current_ = no_lane;
  Nanoseconds time_;
  Nanoseconds horizon_ = no_horizon;
  std::uint64_t stop_after_ = ~std::uint64_t{0};
  Purpose purpose_;
  bool has_gaps_ = false;
  bool unread_ = false;  // the current lane's record has yet to be given
  bool gap_ = false;
  bool damaged_ = false;
  bool ended_ = false;
};

}  // namespace tallymem::trace
