#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/file.h"
#include "trace/host_format.h"

namespace tallymem::trace {

/// A stretch of records: a chunk's contents, or the whole file of samples.
struct Stretch {
  static constexpr std::uint32_t samples = ~0U;
  std::uint32_t segment;
  std::uint32_t sequence;
  std::uint64_t start;
  std::uint64_t end;
  /// Where its chunk begins.
  std::uint64_t chunk = 0;
};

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

 private:
  std::uint64_t bytes_read_ = 0;
  std::filesystem::path folder_;
  std::map<std::uint32_t, InputFile> open_;
};

/// Reads one lane's records in order, through a buffer of fixed size.
class LaneReader {
 public:
  /// Takes in the lane's new stretches, and what has been added to its last one. While the lane `may_grow`, a batch at
  /// its end stays open. A record that is current stays so, with its flags read afresh.
  void extend(ImageFiles& files, std::vector<Stretch> added, bool may_grow);

  /// Moves to the next whole record, or to the next event of a batch as if that were one. False at the end.
  bool advance(ImageFiles& files);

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
    return !stretches_.empty() && stretches_.back().sequence + 1 != stretches_.size();
  }

  /// Whether bytes were skipped since this was last asked.
  bool take_damage() { return std::exchange(skipped_, false); }

 private:
  bool refill(ImageFiles& files);
  bool unpack();
  bool keeps_batch_open();
  bool seek_record(ImageFiles& files);
  [[nodiscard]] std::uint64_t offset() const { return stretches_[stretch_].start - (buffer_.size() - at_); }
  std::size_t read_again(ImageFiles& files);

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
