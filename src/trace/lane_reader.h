#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/file.h"
#include "trace/host_format.h"
#include "trace/position.h"

namespace tallymem::trace {

/// A stretch of records: a chunk's contents, or a whole file of samples or of a scan.
struct Stretch {
  /// Files of samples and of scans are numbered from these, as if they were segments.
  static constexpr std::uint32_t samples = 1U << 31, scans = 3U << 30;
  std::uint32_t segment;
  std::uint32_t sequence;
  std::uint64_t start;
  std::uint64_t end;
  /// Where its chunk begins.
  std::uint64_t chunk = 0;
};

std::string file_name(std::uint32_t segment);

/// The numbers of the segments, files of samples and scans that an image has.
std::set<std::uint32_t> list_segments(const std::filesystem::path& image);

/// Where a record lies.
struct RecordPlace {
  std::uint32_t segment = 0;
  std::uint64_t offset = 0;
};

/// An image's files, of which only a few are open at a time.
class ImageFiles {
 public:
  explicit ImageFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}
  const InputFile& open(std::uint32_t segment);
  /// A file that was missing is looked for again, and a network file system shows what has been added.
  void close() { open_.clear(); }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// Reads records, and counts their bytes.
  std::size_t read(std::uint32_t segment, std::uint64_t offset, std::span<char> room);
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  /// Counts a stretch that a lane has left behind.
  void pass(const Stretch& stretch) { bytes_passed_ += stretch.end - stretch.chunk; }
  [[nodiscard]] std::uint64_t bytes_passed() const { return bytes_passed_; }
  /// Counts bytes that are no record. Throws `Error` beyond the limit.
  void skip(std::uint64_t bytes);

 private:
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_passed_ = 0;
  std::uint64_t bytes_skipped_ = 0;
  std::filesystem::path folder_;
  std::map<std::uint32_t, InputFile> open_;
};

/// Reads one lane's records in order, through a buffer of fixed size.
class LaneReader {
 public:
  explicit LaneReader(const LanePosition& start) : start_(start) {}

  /// Takes in the lane's new stretches, and what has been added to its last one. While the lane `may_grow`, a batch at
  /// its end stays open. A record that is current stays so, with its flags read afresh.
  void extend(ImageFiles& files, std::vector<Stretch> added, bool may_grow);

  /// Moves to the next whole record, or to the next event of a batch as if that were one. False at the end.
  bool advance(ImageFiles& files) { return step(files) && ++events_ != 0; }
  /// The same for one that is drained, which may have yet to come to its start.
  bool resume(ImageFiles& files);

  /// Before its current record, or after it if that `is_given`.
  [[nodiscard]] LanePosition position(bool is_given) const;
  /// Those from `position` on.
  [[nodiscard]] std::span<const Stretch> stretches_left() const {
    return std::span(stretches_).subspan(is_finished() ? stretches_.size() : stretch_);
  }
  /// With those before its start.
  [[nodiscard]] std::uint64_t chunks() const { return start_.sequence + stretches_.size(); }

  [[nodiscard]] std::string_view record() const {
    return batch_end_ != 0 ? std::string_view(reinterpret_cast<const char*>(&unpacked_), sizeof unpacked_)
                           : std::string_view(buffer_.data() + at_, size_);
  }
  [[nodiscard]] Nanoseconds time() const { return time_; }

  /// Of the current record. Nothing for an event of a batch, which has no flags.
  [[nodiscard]] std::optional<RecordPlace> place() const;
  /// Whether it has no current record.
  [[nodiscard]] bool is_drained() const { return is_drained_; }
  /// Whether a chunk is missing among those that it has been given.
  [[nodiscard]] bool lacks_chunks() const {
    return !stretches_.empty() && stretches_.back().sequence + std::uint64_t{1} != chunks();
  }

  /// Whether bytes were skipped since this was last asked.
  bool take_damage() { return std::exchange(skipped_, false); }

 private:
  /// Samples may be added even after a process's end.
  [[nodiscard]] bool is_finished() const {
    return stretches_.empty() || (is_drained_ && !may_grow_ && stretches_.back().segment < Stretch::samples);
  }
  bool step(ImageFiles& files);
  bool refill(ImageFiles& files);
  bool unpack();
  bool keeps_batch_open();
  bool seek_record(ImageFiles& files);
  [[nodiscard]] std::uint64_t offset() const { return stretches_[stretch_].start - (buffer_.size() - at_); }
  std::size_t read_again(ImageFiles& files);

  LanePosition start_;
  /// How many the current stretch has given.
  std::uint64_t events_ = 0;
  std::vector<Stretch> stretches_;
  std::size_t stretch_ = 0;
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t size_ = 0;
  Nanoseconds time_ = 0;
  // Within the record, while that is a batch.
  std::size_t batch_at_ = 0;
  std::size_t batch_end_ = 0;
  Block unpacked_{};  // a `Free` is how this starts
  bool skipped_ = false;
  bool may_grow_ = false;
  bool is_drained_ = true;
};

}  // namespace tallymem::trace
