#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include "trace/format.h"

namespace tallymem::record {

/// Appends one lane's events to chunks of the image's segments. Each is mapped shared, and its length is stored
/// after the record, so whatever kills the process leaves whole records. One thread at a time may use a writer.
class Writer {
 public:
  /// Where a record was written: its offset in the segments, taken end to end. 0 is nowhere.
  using Place = std::uint64_t;

  template <class Record>
  Place write(Record record) {
    set_writing(true);
    if (capacity_ - length_ < sizeof record && !next_chunk()) [[unlikely]] {
      set_writing(false);
      return 0;
    }
    trace::seal(record);
    const std::uint32_t at = length_;
    std::memcpy(reinterpret_cast<char*>(chunk_) + at, &record, sizeof record);
    length_ = at + sizeof record;
    std::atomic_ref(chunk_->length).store(length_, std::memory_order_release);
    set_writing(false);
    return chunk_start_ + at;
  }

  /// True only for a signal handler that has interrupted `write`.
  [[nodiscard]] bool is_writing() const { return is_writing_; }

  /// Replaces the flags of a record that this writer wrote.
  void amend(Place place, std::uint8_t flags);

  /// Begins a lane. Any chunk that it had belonged to the parent process, and is not mapped here.
  void start(std::uint32_t lane) { (*this = Writer{}).lane_ = lane; }

  static void forget_parent();

 private:
  void set_writing(bool is_writing) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_writing_ = is_writing;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  bool next_chunk();
  std::uint32_t next_capacity();

  trace::ChunkHeader* chunk_ = nullptr;
  Place chunk_start_ = 0;
  std::uint32_t length_ = 0;
  std::uint32_t capacity_ = 0;
  std::uint32_t lane_ = 0;
  std::uint32_t sequence_ = 0;
  bool is_writing_ = false;
};

}  // namespace tallymem::record
