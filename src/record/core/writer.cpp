#include "record/core/writer.h"

#include "record/core/image.h"
#include "record/core/sys.h"

namespace tallymem::record {
namespace {

// Chunks double from one page, so that a quiet thread costs little. Large ones spread the cost of making them, and
// only the first few busy lanes get those, which bounds the memory that many threads take.
constexpr std::uint32_t common_chunk_bytes = 64 << 10;
constexpr int lanes_with_large_chunks = 8;

std::atomic<std::uint64_t> reserved;
std::atomic<int> large_lanes;

/// No chunk crosses the end of a segment.
std::uint64_t reserve(std::uint32_t size) {
  std::uint64_t end = reserved.load(std::memory_order_relaxed);
  std::uint64_t start = 0;
  do {
    const std::uint64_t left = trace::segment_bytes - end % trace::segment_bytes;
    start = size <= left ? end : end + left;
  } while (!reserved.compare_exchange_weak(end, start + size, std::memory_order_relaxed));
  return start;
}

File open_segment(std::uint64_t offset) {
  Path path = image_path(trace::segment_prefix);
  path << offset / trace::segment_bytes;
  return {path.c_str(), O_RDWR | O_CREAT};
}

}  // namespace

std::uint32_t Writer::next_capacity() {
  if (capacity_ == 0) return trace::page_bytes;
  if (capacity_ == trace::max_chunk_bytes) return capacity_;
  if (capacity_ == common_chunk_bytes &&
      (large_lanes >= lanes_with_large_chunks || large_lanes.fetch_add(1) >= lanes_with_large_chunks)) {
    return capacity_;
  }
  return 2 * capacity_;
}

bool Writer::next_chunk() {
  if (image.epoch == 0) return false;
  const std::uint32_t capacity = next_capacity();
  if (chunk_ != nullptr) sys(SYS_munmap, chunk_, capacity_);
  chunk_ = nullptr;
  batch_.room = 0;
  length_ = capacity_ = 0;

  const std::uint64_t start = reserve(capacity);
  const long address = open_segment(start).map_new(start % trace::segment_bytes, capacity);
  if (address < 0) {
    stop_recording(static_cast<int>(-address));
    return false;
  }
  chunk_ = reinterpret_cast<trace::ChunkHeader*>(address);
  chunk_start_ = start;
  capacity_ = capacity;
  length_ = sizeof *chunk_;
  *chunk_ = {.lane = lane_, .sequence = sequence_++, .capacity = capacity_, .length = length_};
  std::atomic_ref(chunk_->magic).store(trace::chunk_magic, std::memory_order_release);
  ++std::atomic_ref(image.header->chunks);
  return true;
}

bool Writer::begin_batch(trace::Nanoseconds time) {
  // They grow while they are filled, so that little is wasted where other events come between.
  const bool was_filled = sizeof(trace::Head) + 8 * (batch_.used + 1) >= batch_.bytes;
  const std::size_t bytes =
      std::clamp(was_filled ? 2 * batch_.bytes : 0, trace::batch::least_bytes, trace::batch::most_bytes);
  batch_.room = 0;
  if (capacity_ - length_ < bytes && !next_chunk()) return false;
  batch_ = {.record = reinterpret_cast<std::uint64_t*>(reinterpret_cast<char*>(chunk_) + length_),
            .sum = trace::add_to_sum(trace::begin_sum(trace::Type::batch, bytes), time),
            .time = time,
            .bytes = bytes,
            .room = (bytes - sizeof(trace::Head)) / 8};
  batch_.record[1] = time;
  publish_batch();
  length_ += bytes;
  std::atomic_ref(chunk_->length).store(length_, std::memory_order_release);
  return true;
}

void Writer::amend(Place place, std::uint8_t flags) {
  if (place == 0) return;
  place += offsetof(trace::Head, flags);
  if (chunk_ != nullptr && place >= chunk_start_) {
    reinterpret_cast<std::uint8_t*>(chunk_)[place - chunk_start_] = flags;
  } else if (const int error = open_segment(place).write(&flags, 1, place % trace::segment_bytes)) {
    stop_recording(error);
  }
}

void Writer::forget_parent() {
  reserved = 0;
  large_lanes = 0;
}

}  // namespace tallymem::record
