#pragma once

#include <future>
#include <span>
#include <vector>

#include "trace/event_reader.h"

namespace tallymem::trace {

/// Gives a reader's events in batches. While one is in use, another thread reads the next; a short trace needs none.
/// Nothing else may use the reader until the batches have ended or this is gone.
class ReadAhead {
 public:
  explicit ReadAhead(EventReader& reader, bool has_spare_core = true)
      : reader_(reader), has_spare_core_(has_spare_core) {}
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  /// Valid until the next call. Empty at the end.
  std::span<const Event> next();

  /// What the last batch added to the reader's `bytes_read`, for a meter of progress.
  [[nodiscard]] std::uint64_t batch_bytes() const { return batch_bytes_; }

 private:
  std::size_t fill_spare();

  EventReader& reader_;
  bool has_spare_core_;
  std::uint64_t bytes_given_ = 0;
  std::uint64_t batch_bytes_ = 0;
  std::vector<Event> given_;
  std::vector<Event> spare_;
  std::future<std::size_t> filling_;  // last, so that its thread has ended before the batches go
};

}  // namespace tallymem::trace
