#include "trace/chunk_finder.h"

#include "trace/error.h"
#include "trace/folder.h"
#include "trace/limits.h"
#include "trace/records.h"

namespace tallymem::trace {
namespace {

/// No thread takes this long to make a chunk. Without a limit, each search would cost more than the last.
constexpr Nanoseconds longest_making = 60'000'000'000;

bool is_chunk(const ChunkHeader& chunk) {
  return chunk.magic == chunk_magic && chunk.capacity % page_bytes == 0 && chunk.capacity <= max_chunk_bytes &&
         chunk.length >= sizeof chunk && chunk.length <= chunk.capacity;
}

bool read_header(const InputFile& file, std::uint64_t at, ChunkHeader& chunk) {
  return file.read(at, {reinterpret_cast<char*>(&chunk), sizeof chunk}) == sizeof chunk;
}

/// A length that is damaged, or stale on a network file system, must not hide the releases that follow it.
std::uint64_t end_of_records(const InputFile& file, std::uint64_t at, const ChunkHeader& chunk) {
  char room[max_record_bytes];
  const std::uint64_t limit = at + chunk.capacity;
  std::uint64_t end = at + chunk.length;
  for (std::size_t size = 1; size != 0 && end < limit; end += size) {
    size = whole_record_size({room, file.read(end, {room, std::min<std::uint64_t>(sizeof room, limit - end)})});
  }
  return end;
}

}  // namespace

std::uint64_t end_of_samples(const InputFile& file) { return file.size() / sizeof(Measure) * sizeof(Measure); }

std::uint64_t published_end(const InputFile& file, const Stretch& stretch) {
  if (stretch.segment >= Stretch::samples) return end_of_samples(file);
  ChunkHeader chunk{};
  return read_header(file, stretch.chunk, chunk) && is_chunk(chunk) ? end_of_records(file, stretch.chunk, chunk) : 0;
}

void ChunkFinder::add_segments(const ImageFiles& files) {
  std::set<std::uint32_t> listed = list_segments(files.folder());
  for (const std::uint32_t segment : listed) {
    if (!segments_.contains(segment)) blanks_.push_back({segment, 0, segment_bytes});
  }
  segments_ = std::move(listed);
}

std::set<std::uint32_t> ChunkFinder::segments(bool only_complete) const {
  std::set<std::uint32_t> found = segments_;
  for (const Blank& blank : only_complete ? std::span(blanks_) : std::span<const Blank>()) found.erase(blank.segment);
  return found;
}

/// What stays blank is kept for the next search.
void ChunkFinder::search(const InputFile& file, Blank blank, Lanes& lanes) {
  if (blank.segment >= Stretch::scans) {
    return lanes[scans_lane].push_back({blank.segment, blank.segment - Stretch::scans, 0, end_of_samples(file)});
  }
  if (blank.segment >= Stretch::samples) {
    return lanes[samples_lane].push_back({blank.segment, blank.segment - Stretch::samples, 0, end_of_samples(file)});
  }
  ChunkHeader chunk{};
  for (std::uint64_t at = blank.start; at < blank.end && read_header(file, at, chunk);) {
    if (!is_chunk(chunk)) {
      at += page_bytes;
      blank_bytes_ += page_bytes;
      continue;
    }
    lanes[chunk.lane].push_back(
        {blank.segment, chunk.sequence, at + sizeof chunk, end_of_records(file, at, chunk), at});
    if (at != blank.start) blanks_.push_back({blank.segment, blank.start, at, blank.passed});
    furthest_ = std::max(furthest_, {blank.segment, at});
    blank.start = at += chunk.capacity;
    if (chunk.ends_segment != 0) return;
  }
  if (blank.start < blank.end) blanks_.push_back(blank);
}

ChunkFinder::Lanes ChunkFinder::find_more(ImageFiles& files, std::optional<Nanoseconds> horizon) {
  Lanes lanes;
  add_segments(files);
  blank_bytes_ = 0;
  for (const Blank& blank : std::exchange(blanks_, {})) {
    search(files.open(blank.segment), blank, lanes);
    if (blank_bytes_ > limits::blank_bytes)
      throw BeyondLimit(files.folder().string(), fmt::format("{} MiB of blank pages", limits::blank_bytes >> 20));
  }
  if (!horizon) return lanes;

  // A thread may have made a chunk behind the search, and then its next one ahead of it. Places are handed out in
  // order, so all that come before a chunk in its lane were whole by the time that the furthest was seen.
  add_segments(files);
  for (Blank& blank : std::exchange(blanks_, {})) {
    if (!is_passed(blank)) {
      blanks_.push_back(blank);
      continue;
    }
    blank.passed = blank.passed.value_or(*horizon);
    search(files.open(blank.segment), blank, lanes);
  }
  std::erase_if(blanks_, [&](const Blank& blank) { return blank.passed && *blank.passed + longest_making < *horizon; });
  return lanes;
}

}  // namespace tallymem::trace
