#include "trace/lane_reader.h"

#include "trace/records.h"

namespace tallymem::trace {
namespace {

constexpr std::size_t buffer_bytes = 64 << 10;
constexpr std::size_t max_open_files = 16;

}  // namespace

const InputFile& ImageFiles::open(std::uint32_t segment) {
  if (const auto found = open_.find(segment); found != open_.end()) return found->second;
  if (open_.size() == max_open_files) open_.erase(open_.begin());
  const std::string name = segment == Stretch::samples ? samples_file : segment_prefix + std::to_string(segment);
  return open_.emplace(segment, InputFile(folder_ / name)).first->second;
}

std::size_t ImageFiles::read(std::uint32_t segment, std::uint64_t offset, std::span<char> room) {
  const std::size_t got = open(segment).read(offset, room);
  bytes_read_ += got;
  return got;
}

/// Reads more of the current stretch. False when it has no more.
bool LaneReader::refill(ImageFiles& files) {
  Stretch& stretch = stretches_[stretch_];
  if (stretch.start == stretch.end) return false;
  buffer_.erase(0, std::exchange(at_, 0));
  const std::size_t kept = buffer_.size();
  const std::size_t wanted = std::min<std::uint64_t>(buffer_bytes - kept, stretch.end - stretch.start);
  buffer_.resize(kept + wanted);
  const std::size_t got = files.read(stretch.segment, stretch.start, {buffer_.data() + kept, wanted});
  buffer_.resize(kept + got);
  stretch.start = got == wanted ? stretch.start + got : stretch.end;
  skipped_ |= got != wanted;
  return true;
}

bool LaneReader::unpack() {
  const auto next_word = [this] {
    return decode<std::uint64_t>({buffer_.data() + at_ + std::exchange(batch_at_, batch_at_ + 8), 8});
  };
  const std::uint64_t first = batch_at_ < batch_end_ ? next_word() : 0;
  const bool is_block = first >> batch::block_shift != 0;
  if (first == 0 || (is_block && batch_at_ == batch_end_)) {
    batch_end_ = 0;
    return false;
  }
  time_ += batch::field(first, batch::delay_shift, batch::block_shift);
  const std::uint64_t details = is_block ? next_word() : 0;
  unpacked_ = {{.type = is_block ? Type::block : Type::free, .time = time_},
               8 * batch::field(first, 0, batch::delay_shift) | details >> batch::arena_shift << block_arena_shift,
               static_cast<StackId>(batch::field(details, 0, batch::bytes_shift)),
               static_cast<NameId>(batch::field(details, batch::call_shift, batch::arena_shift)),
               static_cast<std::uint16_t>(batch::field(details, batch::bytes_shift, batch::call_shift))};
  return true;
}

bool LaneReader::advance(ImageFiles& files) {
  if (batch_end_ != 0 && unpack()) return true;
  at_ += std::exchange(size_, 0);
  while (stretch_ < stretches_.size()) {
    const std::string_view rest(buffer_.data() + at_, buffer_.size() - at_);
    size_ = whole_record_size(rest);
    if (size_ != 0) [[likely]] {
      const auto head = decode<Head>(rest);
      time_ = head.time;
      if (head.type != Type::batch) return true;
      batch_at_ = sizeof head;
      batch_end_ = batch::end_of(head);
      if (unpack()) return true;
      at_ += std::exchange(size_, 0);
      continue;
    }
    if (rest.size() < max_record_bytes && refill(files)) continue;
    if (rest.empty()) {
      ++stretch_;
    } else {
      // Records start on multiples of 8, so the next whole one is found again.
      at_ += std::min<std::size_t>(8, rest.size());
      skipped_ = true;
    }
  }
  buffer_ = std::string();
  at_ = 0;
  return false;
}

}  // namespace tallymem::trace
