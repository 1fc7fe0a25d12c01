#include "trace/event_reader.h"

#include "trace/proc_text.h"
#include "trace/records.h"

namespace tallymem::trace {
namespace {

/// Far above any memory or address space, and low enough that sums do not overflow.
constexpr std::int64_t max_bytes = std::int64_t{1} << 52;

using Lanes = std::map<std::uint32_t, std::vector<Stretch>>;

bool is_chunk(const ChunkHeader& chunk) {
  return chunk.magic == chunk_magic && chunk.capacity % page_bytes == 0 && chunk.capacity <= max_chunk_bytes &&
         chunk.length >= sizeof chunk && chunk.length <= chunk.capacity;
}

/// A length that is damaged, or stale on a network file system, must not hide the releases that follow it.
std::uint64_t end_of_records(const InputFile& file, std::uint64_t end, std::uint64_t limit) {
  char room[max_record_bytes];
  for (std::size_t size = 1; size != 0 && end < limit; end += size) {
    size = whole_record_size({room, file.read(end, {room, std::min<std::uint64_t>(sizeof room, limit - end)})});
  }
  return end;
}

/// Returns the number of chunks. A thread that is killed while it makes one leaves pages that are none.
std::uint64_t find_chunks(const InputFile& file, std::uint32_t segment, Lanes& lanes) {
  std::uint64_t count = 0;
  ChunkHeader chunk{};
  for (std::uint64_t at = 0;
       at < segment_bytes && file.read(at, {reinterpret_cast<char*>(&chunk), sizeof chunk}) == sizeof chunk;) {
    if (!is_chunk(chunk)) {
      at += page_bytes;
      continue;
    }
    lanes[chunk.lane].push_back(
        {segment, chunk.sequence, at + sizeof chunk, end_of_records(file, at + chunk.length, at + chunk.capacity)});
    at += chunk.capacity;
    ++count;
  }
  return count;
}

template <class Enum>
bool below(Enum value, std::size_t count) {
  return static_cast<std::size_t>(value) < count;
}

bool is_known(const Acquire& event) {
  const bool is_of_its_layer = event.layer == Layer::pooled ? event.kind == Kind::tensor : event.kind < Kind::tensor;
  return is_of_its_layer && below(event.layer, layer_count) && below(event.space, space_count) &&
         event.bytes <= max_bytes && event.device >= DeviceId::none;
}
bool is_known(const Release& event) {
  return below(event.layer, layer_count) && (event.head.flags & flag::cancelled) == 0;
}
bool is_known(const Reference& event) { return below(event.layer, layer_count); }
bool is_known(const Measure& event) {
  return event.reading <= Reading::spared && below(event.cause, kind_count) && event.bytes >= no_figure &&
         event.bytes <= max_bytes && event.device >= DeviceId::none;
}
bool is_known(const Fail& event) {
  return below(event.space, space_count) && below(event.layer, layer_count) && event.reason <= Reason::rejected &&
         (event.head.flags & flag::cancelled) == 0;
}
bool is_known(const Mark& event) { return event.what != Milestone::end && event.what <= Milestone::collected; }
bool is_known(const Object& event) { return event.stage <= Stage::not_made && below(event.space, space_count); }
bool is_known(const Enter& /*event*/) { return true; }
bool is_known(const Use& event) { return event.when <= event.head.time; }
bool is_known(const Link& event) { return below(event.layer, layer_count) && event.relation <= Relation::lost; }
bool is_known(const Fault& /*event*/) { return true; }
bool is_known(const Sighting& /*event*/) { return true; }
bool is_known(const Region& event) {
  return event.area <= Area::end_at_exit && std::max(event.size, event.resident) <= max_bytes;
}

template <class Record>
bool decode_into(Event& event, std::string_view bytes) {
  return is_known(event.record.emplace<Record>(decode<Record>(bytes)));
}

/// A failure that gives no reason has only the driver's code.
bool decode_failure(Event& event, std::string_view bytes) {
  constexpr std::int32_t out_of_memory = 2;
  if (!decode_into<Fail>(event, bytes)) return false;
  Fail& failure = std::get<Fail>(event.record);
  if (failure.reason == Reason::unstated && failure.code == out_of_memory) failure.reason = Reason::exhausted;
  return true;
}

void expand(Event& event, const Block& block) {
  event.record = Acquire{.head = block.head,
                         .key = block.place & ((std::uint64_t{1} << block_arena_shift) - 1),
                         .bytes = block.bytes,
                         .stack = block.stack,
                         .variable = static_cast<std::uint32_t>(block.place >> block_arena_shift),
                         .call = block.call,
                         .device = DeviceId::none,
                         .space = Space::host,
                         .layer = Layer::heap,
                         .kind = Kind::heap_block};
}

bool expand(Event& event, const Free& freed) {
  return is_known(
      event.record.emplace<Release>(Release{.head = freed.head, .key = freed.address, .layer = Layer::heap}));
}

bool decode_event(Event& event, std::string_view bytes) {
  switch (static_cast<Type>(bytes[0])) {
    case Type::acquire:
      return decode_into<Acquire>(event, bytes);
    case Type::release:
      return decode_into<Release>(event, bytes);
    case Type::reference:
      return decode_into<Reference>(event, bytes);
    case Type::measure:
      return decode_into<Measure>(event, bytes);
    case Type::fail:
      return decode_failure(event, bytes);
    case Type::mark:
      return decode_into<Mark>(event, bytes);
    case Type::object:
      return decode_into<Object>(event, bytes);
    case Type::enter:
      return decode_into<Enter>(event, bytes);
    case Type::use:
      return decode_into<Use>(event, bytes);
    case Type::link:
      return decode_into<Link>(event, bytes);
    case Type::fault:
      return decode_into<Fault>(event, bytes);
    case Type::block:
      expand(event, decode<Block>(bytes));
      return true;
    case Type::free:
      return expand(event, decode<Free>(bytes));
    case Type::region:
      return decode_into<Region>(event, bytes);
    case Type::sighting:
      return decode_into<Sighting>(event, bytes);
    default:
      return false;
  }
}

}  // namespace

std::uint64_t recorded_bytes(const Image& image) {
  std::uint64_t bytes = 0;
  for (const auto& path : list_folder(image.folder)) {
    const std::string name = path.filename();
    if (name.starts_with(segment_prefix) || name == samples_file) bytes += InputFile(path).size();
  }
  return bytes;
}

EventReader::EventReader(const Image& image)
    : files_(image.folder),
      end_{{.time = image.header.exited}, Milestone::end, image.header.launches},
      time_(image.header.started) {
  Lanes lanes;
  std::uint64_t chunks = 0;
  for (const auto& path : list_folder(image.folder)) {
    const std::string name = path.filename();
    if (!name.starts_with(segment_prefix)) continue;
    const auto segment = static_cast<std::uint32_t>(leading_number(name.substr(std::strlen(segment_prefix))));
    if (name == segment_prefix + std::to_string(segment)) chunks += find_chunks(files_.open(segment), segment, lanes);
  }
  damaged_ = chunks < image.header.chunks;
  for (auto& [number, stretches] : lanes) {
    std::ranges::stable_sort(stretches, {}, &Stretch::sequence);
    damaged_ |= stretches.back().sequence + 1 != stretches.size();
    add_lane(std::move(stretches));
  }
  gap_ |= damaged_ || image.header.gaps != 0 || image.header.stop_error != 0;

  // `run` may be in the middle of appending, so a part of a sample at the end is no damage.
  const std::uint64_t sampled = files_.open(Stretch::samples).size();
  add_lane({{Stretch::samples, 0, 0, sampled - sampled % sizeof(Measure)}});
}

void EventReader::add_lane(std::vector<Stretch> stretches) {
  LaneReader& lane = lanes_.emplace_back(std::move(stretches));
  if (lane.advance(files_)) waiting_.push({lane.time(), static_cast<std::uint32_t>(lanes_.size() - 1)});
  note_damage(lane);
}

void EventReader::note_damage(LaneReader& lane) {
  if (lane.take_damage()) [[unlikely]] {
    gap_ = damaged_ = true;
  }
}

/// Makes the lane with the earliest record the current one.
bool EventReader::advance() {
  if (current_ != no_lane) {
    LaneReader& lane = lanes_[current_];
    const bool more = lane.advance(files_);
    note_damage(lane);
    if (more && (waiting_.empty() || lane.time() <= waiting_.top().time)) return true;
    if (more) waiting_.push({lane.time(), current_});
    current_ = no_lane;
  }
  if (waiting_.empty()) return false;
  current_ = waiting_.top().lane;
  waiting_.pop();
  return true;
}

bool EventReader::next(Event& event) {
  for (;;) {
    unread_ = unread_ || advance();
    if (std::exchange(gap_, false)) {
      event = {0, Mark{{.time = time_}, Milestone::gap, 0}};
      return true;
    }
    if (!std::exchange(unread_, false)) break;
    time_ = lanes_[current_].time();
    event.lane = current_;
    if (decode_event(event, lanes_[current_].record())) return true;
  }
  end_.head.time = std::max(end_.head.time, time_);
  event = {0, end_};
  return !std::exchange(ended_, true);
}

}  // namespace tallymem::trace
