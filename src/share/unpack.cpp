#include "share/unpack.h"

#include <cstring>

#include "trace/limits.h"
#include "trace/records.h"

namespace tallymem::share {
namespace {

namespace fs = std::filesystem;

class Unpacker {
 public:
  Unpacker(const fs::path& file, fs::path folder, const Advance& advance)
      : file_(file), folder_(std::move(folder)), input_(file, advance) {}

  Unpacked take_all() {
    std::error_code unknown;
    if (const std::uintmax_t room = fs::space(folder_, unknown).available; input_.totals().bytes > room) {
      throw Error("{} takes {} MiB unpacked, and {} has {} MiB free. Set TMPDIR to a folder with more room.",
                  file_.string(), input_.totals().bytes >> 20, folder_.parent_path().string(), room >> 20);
    }
    std::string bytes;
    while (const std::optional<PieceHead> piece = input_.next(bytes)) take(*piece, bytes);
    end_run();
    expect(!result_.runs.empty(), "it has no run");
    return std::move(result_);
  }

 private:
  void expect(bool holds, std::string_view how = "its pieces are out of order") const {
    if (!holds) throw input_.damaged(how);
  }

  [[nodiscard]] Error unwritable(const std::string& why) const {
    return Error("cannot unpack {} in {}: {}. Set TMPDIR to another folder.", file_.string(),
                 folder_.parent_path().string(), why);
  }

  void make_folder(const fs::path& folder) const {
    std::error_code error;
    if (fs::create_directory(folder, error); error) throw unwritable(error.message());
  }

  /// Returns the size that the file has come to.
  std::uint64_t append(const fs::path& path, std::string_view bytes) const {
    std::ofstream file(path, std::ios::binary | std::ios::app);
    if (!(file << bytes << std::flush)) throw unwritable(std::strerror(errno));
    return file.tellp();
  }

  void take(const PieceHead& piece, std::string& bytes) {
    if (piece.part == Part::id) {
      result_.id = bytes;
      return;
    }
    if (piece.part == Part::run) return begin_run();
    expect(!result_.runs.empty());
    trace::Run& run = result_.runs.back();
    if (piece.part == Part::events || piece.part == Part::damage) return take_events(piece, bytes);
    if (piece.part == Part::missing) {
      missing_bytes_ += chunk_bytes_for(bytes.size());
      expect(missing_bytes_ <= limit_of(Part::symbols), "a part is too large");
      return run.damage.push_back(bytes);
    }
    if (piece.part == Part::omissions) {
      run.omissions = trace::decode<trace::Omissions>(bytes);
      return;
    }
    if (piece.part == Part::checkpoint) {
      expect(std::size_t{piece.image} + 1 == run.images.size());
      return expect(append(run.images.back().folder / trace::checkpoint_file, bytes) <= limit_of(piece.part),
                    "a part is too large");
    }
    const bool is_images = piece.part == Part::dictionary || piece.part == Part::image;
    expect(!is_images || (piece.image == whole_images_ && piece.image < run.images.size()));
    if (piece.part == Part::image) return end_image(run.images[whole_images_++], bytes);
    const fs::path path = is_images ? run.images[piece.image].folder / trace::dictionary_file
                                    : run.unpacked / (piece.part == Part::info ? trace::run_file : trace::symbols_file);
    expect(append(path, bytes) <= limit_of(piece.part), "a part is too large");
  }

  void begin_run() {
    end_run();
    result_.runs.push_back(
        {.folder = file_, .is_shared = true, .unpacked = folder_ / std::to_string(result_.runs.size())});
    make_folder(result_.runs.back().unpacked);
    whole_images_ = 0;
  }

  void end_run() {
    if (result_.runs.empty()) return;
    trace::Run& run = result_.runs.back();
    expect(whole_images_ == run.images.size(), "a process has no header");
    std::optional<trace::RunInfo> info;
    try {
      info = trace::read_run_info(run.unpacked);
    } catch (const BeyondLimit&) {
      throw input_.damaged("a run's description is beyond the limits");
    } catch (const Error&) {  // its message would name the temporary folder
      throw input_.damaged("a run is of another format than the file");
    }
    if (!info) throw input_.damaged("a run has no description");
    run.info = std::move(*info);
  }

  void end_image(trace::Image& image, std::string_view bytes) const {
    const auto fate = trace::decode<Fate>(bytes);
    append(image.folder / trace::header_file, bytes.substr(std::min(sizeof fate, bytes.size())));
    std::optional<trace::Image> read = trace::read_image(image.folder);
    if (!read || fate.ending > static_cast<int>(trace::Ending::running))
      throw input_.damaged("a process has no header");
    image = std::move(*read);
    image.ending = static_cast<trace::Ending>(fate.ending);
    image.replaced = fate.replaced != 0;
    if (fate.has_status != 0) image.status = fate.status;
    expect(image.ending != trace::Ending::signal || image.status, "a process has no status");
  }

  /// Gives each record its time and its check again.
  void seal_all(std::string& bytes) const {
    trace::Nanoseconds time = 0;
    for (std::size_t at = 0; at < bytes.size();) {
      auto head = trace::decode<trace::Head>(std::string_view(bytes).substr(at));
      expect(head.size >= sizeof head && head.size % 8 == 0 && head.size <= bytes.size() - at, "an event is cut short");
      head.time = time += head.time;
      std::memcpy(&bytes[at], &head, sizeof head);
      head.check = trace::checksum(head.type, head.size, &bytes[at]);
      std::memcpy(&bytes[at], &head, sizeof head);
      at += head.size;
    }
  }

  void take_events(const PieceHead& piece, std::string& bytes) {
    trace::Run& run = result_.runs.back();
    if (piece.image == run.images.size()) {
      expect(++images_ <= input_.totals().images, "it holds more than it says");
      run.images.push_back({.folder = run.unpacked / std::to_string(piece.image)});
      make_folder(run.images.back().folder);
      sequences_.clear();
      segment_ = segment_size_ = 0;
    }
    expect(std::size_t{piece.image} + 1 == run.images.size());
    expect(piece.lane <= trace::limits::lanes, "a process has too many threads at once");
    seal_all(bytes);
    // What is no record makes the reader say, as of the original, that events are missing.
    if (piece.part == Part::damage) bytes.assign(8, '\0');
    const trace::ChunkHeader header{trace::chunk_magic, piece.lane, sequences_[piece.lane]++,
                                    static_cast<std::uint32_t>(chunk_bytes_for(bytes.size())),
                                    static_cast<std::uint32_t>(sizeof header + bytes.size())};
    bytes.insert(0, bytes_of(header)).resize(header.capacity);
    if (segment_size_ + bytes.size() > trace::segment_bytes) ++segment_;
    segment_size_ = append(run.images.back().folder / (trace::segment_prefix + std::to_string(segment_)), bytes);
  }

  fs::path file_;
  fs::path folder_;
  ContainerReader input_;
  Unpacked result_;
  std::uint64_t images_ = 0;
  std::uint64_t missing_bytes_ = 0;
  /// Of the last run.
  std::size_t whole_images_ = 0;
  // Of its last image.
  std::map<std::uint32_t, std::uint32_t> sequences_;
  std::uint64_t segment_ = 0;
  std::uint64_t segment_size_ = 0;
};

void restore(trace::Image& image, const Names& names) {
  names.restore(image.command);
  trace::Dictionary dictionary;
  dictionary.read(image.folder, image.header.dictionary_bytes);
  names.restore(dictionary);
  const std::string bytes = dictionary.file_bytes();
  trace::replace_file(image.folder / trace::dictionary_file, bytes);
  image.header.dictionary_bytes = bytes.size();
  std::string page = trace::InputFile(image.folder / trace::header_file).text();
  page.replace(offsetof(trace::ImageHeader, dictionary_bytes), 8, bytes_of(image.header.dictionary_bytes));
  trace::replace_file(image.folder / trace::header_file, page);
}

}  // namespace

Unpacked unpack(const fs::path& file, const fs::path& folder, const Advance& advance) {
  return Unpacker(file, folder, advance).take_all();
}

void restore(trace::Run& run, const Names& names) {
  names.restore(run.info);
  for (std::string& damage : run.damage) names.restore(damage);
  for (trace::Image& image : run.images) restore(image, names);
  trace::SymbolTable symbols = trace::read_symbol_table(run.unpacked);
  names.restore(symbols);
  trace::write_symbol_table(run.unpacked, symbols);
}

}  // namespace tallymem::share
