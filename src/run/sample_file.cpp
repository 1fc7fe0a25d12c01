#include "run/sample_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "trace/lane_reader.h"

namespace tallymem::run {

void SampleFile::write(std::span<const std::byte> bytes) {
  if (size_ >= allowance_->shared_segment_bytes()) {
    ++number_;
    size_ = room_ = 0;
  }
  const std::uint64_t room = std::max(trace::in_pages(size_ + bytes.size()), room_);
  if (!allowance_->take(room - room_, trace::Allowance::Use::events)) return;
  room_ = room;
  const std::filesystem::path path = image_ / trace::file_name(trace::Stretch::samples + number_);
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor < 0) return;
  const ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(size_));
  // After a short write, the next one covers the part.
  size_ += std::max<ssize_t>(written, 0) / sizeof(trace::Measure) * sizeof(trace::Measure);
  close(descriptor);
}

}  // namespace tallymem::run
