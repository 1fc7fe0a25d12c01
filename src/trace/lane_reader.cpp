#include "trace/lane_reader.h"

#include "trace/chunk_finder.h"
#include "trace/error.h"
#include "trace/folder.h"
#include "trace/limits.h"
#include "trace/records.h"
#include "trace/scan_format.h"

namespace tallymem::trace {
namespace {

constexpr std::size_t buffer_bytes = 64 << 10;
constexpr std::size_t max_open_files = 16;
constexpr int max_attempts = 4;

}  // namespace

std::string file_name(std::uint32_t segment) {
  if (segment < Stretch::samples) return segment_prefix + std::to_string(segment);
  if (segment >= Stretch::scans) return scan_prefix + std::to_string(segment - Stretch::scans);
  return samples_file + (segment == Stretch::samples ? "" : "-" + std::to_string(segment - Stretch::samples));
}

std::set<std::uint32_t> list_segments(const std::filesystem::path& image) {
  std::set<std::uint32_t> segments;
  for (const std::string& name : list_names(image)) {
    const auto segment = static_cast<std::uint32_t>(leading_number(std::string_view(name).substr(name.find('-') + 1)) +
                                                    (name.starts_with(samples_file)  ? Stretch::samples
                                                     : name.starts_with(scan_prefix) ? Stretch::scans
                                                                                     : 0));
    if (name == file_name(segment)) segments.insert(segment);
  }
  return segments;
}

const InputFile& ImageFiles::open(std::uint32_t segment) {
  if (const auto found = open_.find(segment); found != open_.end()) return found->second;
  if (open_.size() == max_open_files) open_.erase(open_.begin());
  return open_.emplace(segment, InputFile::in_trace(folder_ / file_name(segment))).first->second;
}

std::size_t ImageFiles::read(std::uint32_t segment, std::uint64_t offset, std::span<char> room) {
  const std::size_t got = open(segment).read(offset, room);
  bytes_read_ += got;
  return got;
}

void ImageFiles::skip(std::uint64_t bytes) {
  bytes_skipped_ += bytes;
  if (bytes_skipped_ > limits::damaged_bytes)
    throw BeyondLimit(folder_.string(), fmt::format("{} MiB that are no records", limits::damaged_bytes >> 20));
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

/// The recorder rewrites the first word of an open batch, and a copy that it overtakes fails its check. Gives the size
/// of the whole record that is now in the buffer, or 0.
std::size_t LaneReader::read_again(ImageFiles& files) {
  char room[max_record_bytes];
  const std::span wanted(room, std::min(sizeof room, buffer_.size() - at_));
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const std::size_t size = whole_record_size({room, files.open(stretches_[stretch_].segment).read(offset(), wanted)});
    if (size == 0) continue;
    buffer_.replace(at_, size, room, size);
    return size;
  }
  return 0;
}

void LaneReader::extend(ImageFiles& files, std::vector<Stretch> added, bool may_grow) {
  const std::size_t first_open = std::max<std::size_t>(stretches_.size(), 1) - 1;
  const bool has_grown = std::exchange(may_grow_, may_grow) || may_grow;
  std::erase_if(added, [this](const Stretch& stretch) { return stretch.sequence < start_.sequence; });
  std::ranges::stable_sort(added, {}, &Stretch::sequence);
  stretches_.insert(stretches_.end(), added.begin(), added.end());
  if (!has_grown || stretches_.empty()) return;
  // Only now that its successor has been seen is a chunk's length sure to be its last.
  for (Stretch& stretch : std::span(stretches_).subspan(first_open))
    stretch.end = std::max(stretch.end, published_end(files.open(stretch.segment), stretch));

  stretches_[stretch_].start = offset() + size_;
  buffer_.resize(at_ + size_);
  if (size_ == 0 || read_again(files) != size_) return;
  if (const auto head = decode<Head>({buffer_.data() + at_, size_}); head.type == Type::batch)
    batch_end_ = batch::end_of(head);
}

std::optional<RecordPlace> LaneReader::place() const {
  return batch_end_ != 0 ? std::nullopt : std::optional(RecordPlace{stretches_[stretch_].segment, offset()});
}

/// Call when a batch has no more events.
bool LaneReader::keeps_batch_open() {
  is_drained_ = may_grow_ && stretch_ + 1 == stretches_.size() && offset() + size_ == stretches_[stretch_].end;
  return is_drained_;
}

/// Call when there is no whole record at the buffer's position. False at the lane's end.
bool LaneReader::seek_record(ImageFiles& files) {
  const std::size_t rest = buffer_.size() - at_;
  if (rest < max_record_bytes && refill(files)) return true;
  if (rest == 0) {
    if (stretch_ + 1 == stretches_.size()) return false;
    files.pass(stretches_[stretch_++]);
    events_ = 0;
  } else if (!may_grow_ || skipped_ || read_again(files) == 0) {
    // Records start on multiples of 8, so the next whole one is found again.
    at_ += std::min<std::size_t>(8, rest);
    files.skip(8);
    skipped_ = true;
  }
  return true;
}

bool LaneReader::resume(ImageFiles& files) {
  while (!stretches_.empty() && advance(files)) {
    if (stretches_[stretch_].sequence != start_.sequence || events_ > start_.events) return true;
  }
  return false;
}

LanePosition LaneReader::position(bool is_given) const {
  if (stretches_.empty()) return start_;
  if (is_finished()) return {start_.lane, stretches_.back().sequence + 1};
  return {start_.lane, stretches_[stretch_].sequence, events_ - (is_given || is_drained_ ? 0 : 1)};
}

bool LaneReader::step(ImageFiles& files) {
  is_drained_ = false;
  for (;;) {
    if (batch_end_ != 0) {
      if (unpack()) return true;
      if (keeps_batch_open()) return false;
    }
    at_ += size_;
    const std::string_view rest(buffer_.data() + at_, buffer_.size() - at_);
    size_ = whole_record_size(rest);
    if (size_ != 0) [[likely]] {
      const auto head = decode<Head>(rest);
      time_ = head.time;
      if (head.type != Type::batch) return true;
      batch_at_ = sizeof head;
      batch_end_ = batch::end_of(head);
    } else if (!seek_record(files)) {
      break;
    }
  }
  std::string().swap(buffer_);
  at_ = 0;
  is_drained_ = true;
  return false;
}

}  // namespace tallymem::trace
