#include "share/pack.h"

#include <random>
#include <utility>

#include "ledger/checkpoint.h"
#include "share/folded_names.h"
#include "trace/event_reader.h"

namespace tallymem::share {
namespace {

/// Takes an image's events as the reader has understood them, so nothing passes that it does not know.
class EventPacker {
 public:
  EventPacker(ContainerWriter& output, std::uint32_t image) : output_(output), image_(image) {}

  void add(const trace::Event& event) {
    lane_ = event.lane;
    if (lane_ >= lanes_.size()) lanes_.resize(lane_ + 1);
    std::visit([this](const auto& record) { take(record); }, event.record);
  }

  /// Returns what the image's header is to say of its chunks. Reports tell none, one and several apart.
  std::uint64_t finish(std::uint64_t chunks, bool is_damaged) {
    for (std::uint32_t lane = 0; lane < lanes_.size(); ++lane) {
      if (!lanes_[lane].bytes.empty()) flush(lane);
    }
    while (pieces_ < std::clamp<std::uint64_t>(chunks, 1, 2)) flush(lane_);
    if (is_damaged) output_.add(Part::damage, "", image_, lane_);
    return std::min(chunks, pieces_);
  }

  /// Call after `finish`. Its lanes become those of the pieces, from their beginning.
  void add(ledger::Checkpoint start) {
    for_each_name(start.state, [this](trace::NameId name, Role role) { use(name, role); });
    for (std::uint64_t number = 0; trace::LanePosition& lane : start.position.lanes) lane = {number++};
    output_.add(Part::checkpoint, ledger::file_bytes(start), image_);
  }

  [[nodiscard]] Roles roles() const {
    Roles roles;
    for (std::size_t id = 1; id < roles_.size(); ++id) {
      if (const std::optional<Role> role = roles_[id]) roles[static_cast<trace::NameId>(id)] = *role;
    }
    return roles;
  }

 private:
  struct Lane {
    std::string bytes;
    trace::Nanoseconds time = 0;
  };

  void use(trace::NameId name, Role role = Role::recorders) {
    const auto id = static_cast<std::size_t>(name);
    if (id >= roles_.size()) roles_.resize(id + 1);
    roles_[id] = std::max(roles_[id].value_or(role), role);
  }

  template <class Record>
  void take(const Record& record) {
    if constexpr (requires { record.call; }) use(record.call);
    if constexpr (requires { record.library_call; }) use(record.library_call);
    if constexpr (requires { record.error; }) use(record.error);
    if constexpr (requires { record.noun; }) use(record.noun);
    if constexpr (requires { record.details; }) use(record.details);
    write(record);
  }

  void take(const trace::Acquire& event) {
    use(event.call);
    if (event.head.type != trace::Type::block) return write(event);
    write(trace::Block{event.head, event.key | std::uint64_t{event.variable} << trace::block_arena_shift, event.stack,
                       event.call, static_cast<std::uint16_t>(event.bytes)});
  }

  void take(const trace::Release& event) {
    use(event.call);
    event.head.type == trace::Type::free ? write(trace::Free{event.head, event.key}) : write(event);
  }

  void take(const trace::Measure& event) {
    use(event.call);
    use(event.name, event.reading == trace::Reading::other_process ? Role::process : Role::kernel);
    write(event);
  }

  void take(const trace::Mark& event) {
    if (event.what == trace::Milestone::range)
      use(static_cast<trace::NameId>(event.value >> trace::range_name_shift), Role::range);
    if (event.what != trace::Milestone::end) write(event);
  }

  /// With no check and only the time since the last, which would both defeat compression.
  template <class Record>
  void write(Record record) {
    if constexpr (requires { record.unused; }) std::memset(&record.unused, 0, sizeof record.unused);
    Lane& lane = lanes_[lane_];
    if (lane.bytes.size() + sizeof record > max_piece_bytes) flush(lane_);
    const trace::Nanoseconds time = record.head.time;
    record.head = {Record::type, static_cast<std::uint8_t>(record.head.flags & trace::flag::measured), sizeof record, 0,
                   time - std::exchange(lane.time, time)};
    lane.bytes += bytes_of(record);
  }

  void flush(std::uint32_t number) {
    Lane& lane = lanes_[number];
    output_.add(Part::events, lane.bytes, image_, number);
    lane.bytes.clear();
    lane.time = 0;
    ++pieces_;
  }

  ContainerWriter& output_;
  std::uint32_t image_;
  std::vector<Lane> lanes_;
  std::uint32_t lane_ = 0;
  std::uint64_t pieces_ = 0;
  std::vector<std::optional<Role>> roles_;
};

std::string image_bytes(const trace::Image& image, std::uint64_t dictionary_bytes,
                        const std::vector<std::string>& command) {
  std::string words;
  for (const std::string& word : command) words.append(word).push_back('\0');
  const trace::ImageHeader& from = image.header;
  const trace::HostSettings& host = from.host;
  const trace::ImageHeader header{.magic = trace::header_magic,
                                  .version = trace::format_version,
                                  .pid = from.pid,
                                  .parent_pid = from.parent_pid,
                                  .stop_error = from.stop_error,
                                  .started = from.started,
                                  .exited = from.exited,
                                  .resident_peak = from.resident_peak,
                                  .chunks = from.chunks,
                                  .gaps = from.gaps,
                                  .dictionary_bytes = dictionary_bytes,
                                  .rank = from.rank,
                                  .command_length = static_cast<std::uint32_t>(words.size()),
                                  .host = {host.sample_bytes, host.large_bytes, host.mode, host.heap, host.is_forked},
                                  .launches = from.launches,
                                  .first_lost = from.first_lost,
                                  .last_lost = from.last_lost,
                                  .stacks_lost = from.stacks_lost};
  // The header has padding on either side of its last fields.
  std::string page(sizeof header, '\0');
  std::memcpy(page.data(), &header, offsetof(trace::ImageHeader, host) + sizeof header.host);
  std::memcpy(&page[offsetof(trace::ImageHeader, launches)], &header.launches, 4 * sizeof header.launches);
  const Fate fate{image.status.value_or(0), image.status.has_value(), static_cast<std::uint8_t>(image.ending),
                  image.replaced};
  return std::string(bytes_of(fate)) + page + words;
}

struct Packer {
  ContainerWriter& output;
  const std::function<trace::SymbolTable(const trace::Run&)>& symbols_of;
  const Advance& advance;
  Disguise disguise;
  std::uint64_t events = 0;

  Roles add_events(trace::Image& image, std::uint32_t number) {
    constexpr std::uint64_t between_advances = 1 << 16;
    EventPacker packer(output, number);
    ledger::Checkpoint start = ledger::read_checkpoint(image);
    trace::EventReader reader(image, trace::EventReader::Purpose::read, start.position);
    std::uint64_t told = 0;
    for (trace::Event event; reader.next(event);) {
      packer.add(event);
      if (++events % between_advances == 0) advance(reader.bytes_read() - std::exchange(told, reader.bytes_read()));
    }
    --events;  // the reader's own mark for the end
    advance(reader.bytes_read() - told);
    image.header.chunks = packer.finish(image.header.chunks, reader.damaged());
    if (reader.damaged() && ledger::checkpoint_time(image.folder) > start.time() && !start.position.is_damaged)
      throw Overtaken("events were folded while they were being packed.");
    if (start.time() != 0) packer.add(std::move(start));
    // After the events, which may be newer than the header that was read while the program ran.
    image.header.dictionary_bytes = trace::read_image(image.folder).value_or(image).header.dictionary_bytes;
    return packer.roles();
  }

  void add(trace::Run run) {
    output.add(Part::run, "");
    std::vector<Roles> roles;
    roles.reserve(run.images.size());
    for (trace::Image& image : run.images) roles.push_back(add_events(image, roles.size()));
    const trace::SymbolTable symbols = symbols_of(run);
    output.add(Part::info, trace::file_text(disguise.info(run.info)));
    for (std::uint32_t number = 0; number < run.images.size(); ++number) {
      const trace::Image& image = run.images[number];
      trace::Dictionary dictionary;
      dictionary.read(image.folder, image.header.dictionary_bytes);
      trace::name_roots(dictionary, image.folder, symbols);
      disguise.find_kernels(dictionary, symbols);
      const std::string bytes = disguise.dictionary(std::move(dictionary), roles[number]).file_bytes();
      output.add(Part::dictionary, bytes, number);
      output.add(Part::image, image_bytes(image, bytes.size(), disguise.command(image.command)), number);
    }
    output.add(Part::symbols, trace::file_text(disguise.symbols(symbols)));
    if (run.omissions != trace::Omissions{}) output.add(Part::omissions, bytes_of(run.omissions));
    for (const std::string& damage : run.damage) output.add(Part::missing, disguise.damage(damage));
  }
};

}  // namespace

Packed pack(std::span<const trace::Run> runs, ContainerWriter& output,
            const std::function<trace::SymbolTable(const trace::Run&)>& symbols_of, const Advance& advance) {
  std::random_device random;
  const std::string id = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  output.add(Part::id, id);
  Packer packer{output, symbols_of, advance};
  for (const trace::Run& run : runs) packer.add(run);
  Packed packed{packer.disguise.take_inventory(), output.finish(), packer.events};
  packed.inventory.names.share = id;
  return packed;
}

}  // namespace tallymem::share
