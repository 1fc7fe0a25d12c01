#include "share/container.h"

#include <zstd.h>

#include <cstring>

#include "trace/limits.h"
#include "trace/records.h"

namespace tallymem::share {
namespace {

constexpr std::uint64_t container_magic = 0x455241'4853'4d54;  // "TMSHARE"
constexpr Totals most{.bytes = std::uint64_t{256} << 30, .runs = trace::limits::runs, .images = trace::limits::images};

/// A frame that zstd's own tools skip, so that anyone can look into the rest with them.
struct Preface {
  std::uint32_t frame_magic = ZSTD_MAGIC_SKIPPABLE_START;
  std::uint32_t frame_length = 40;
  std::uint64_t magic = container_magic;
  std::uint32_t version = container_version;
  std::uint32_t trace_version = trace::format_version;
  Totals totals;

  [[nodiscard]] bool is_ours() const { return frame_magic == Preface().frame_magic && magic == container_magic; }
};

Preface preface_of(const trace::InputFile& file) {
  char room[sizeof(Preface)] = {};
  file.read(0, room);
  return trace::decode<Preface>({room, sizeof room});
}

bool exceeds(const Totals& totals, const Totals& limit) {
  return totals.bytes > limit.bytes || totals.runs > limit.runs || totals.images > limit.images;
}

void check_limits(const Totals& totals, const std::string& name) {
  if (!exceeds(totals, most)) return;
  throw Error("{} is beyond the limits of a shared file: {} GiB unpacked, {} runs and {} processes.", name,
              most.bytes >> 30, most.runs, most.images);
}

}  // namespace

void Totals::count(const PieceHead& piece) {
  bytes += chunk_bytes_for(piece.length);
  runs += static_cast<int>(piece.part == Part::run);
  images += static_cast<int>(piece.part == Part::image);
}

std::uint64_t limit_of(Part part) {
  if (part == Part::checkpoint) return 1 << 30;
  if (part == Part::dictionary) return trace::limits::dictionary_bytes;
  return part == Part::symbols ? trace::limits::symbols_bytes : trace::limits::run_file_bytes;
}

bool is_shared_file(const std::filesystem::path& path) { return preface_of(trace::InputFile(path)).is_ours(); }

ContainerWriter::ContainerWriter(const std::filesystem::path& path, std::string name)
    : name_(std::move(name)),
      file_(path, std::ios::binary),
      zstd_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      room_(ZSTD_CStreamOutSize(), '\0') {
  if (!zstd_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
  file_ << bytes_of(Preface());
  check_stream();
}

void ContainerWriter::check_stream() const {
  if (!file_) throw Error("cannot write {}: {}.", name_, std::strerror(errno));
}

void ContainerWriter::compress(std::string_view bytes, bool is_last) {
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (std::size_t left = 1; is_last ? left != 0 : input.pos < input.size;) {
    ZSTD_outBuffer output{room_.data(), room_.size(), 0};
    left = ZSTD_compressStream2(zstd_.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0) throw Error("cannot compress {}: {}.", name_, ZSTD_getErrorName(left));
    file_.write(room_.data(), static_cast<std::streamsize>(output.pos));
    check_stream();
  }
}

void ContainerWriter::add(Part part, std::string_view bytes, std::uint32_t image, std::uint32_t lane) {
  if (bytes.size() > limit_of(part))
    throw Error("cannot write {}: a run has over {} MiB of names or stacks.", name_, limit_of(part) >> 20);
  do {
    const std::string_view piece = bytes.substr(0, max_piece_bytes);
    const PieceHead head{part, image, lane, static_cast<std::uint32_t>(piece.size())};
    totals_.count(head);
    check_limits(totals_, name_);
    compress(bytes_of(head), false);
    compress(piece, false);
    bytes.remove_prefix(piece.size());
  } while (!bytes.empty());
}

Totals ContainerWriter::finish() {
  compress({}, true);
  file_.seekp(0) << bytes_of(Preface{.totals = totals_});
  file_.close();
  check_stream();
  return totals_;
}

ContainerReader::ContainerReader(const std::filesystem::path& path, Advance advance)
    : name_(path),
      file_(path),
      advance_(std::move(advance)),
      zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      offset_(sizeof(Preface)) {
  if (!zstd_) throw std::bad_alloc();
  if (file_.error() != 0) throw Error("cannot read {}: {}.", name_, std::strerror(file_.error()));
  const Preface preface = preface_of(file_);
  if (!preface.is_ours()) {
    throw Error("{} is {}. Give a trace folder, or a file that `tallymem share` made, as it was made.", name_,
                file_.size() == 0 ? "an empty file" : "not a shared file");
  }
  if (preface.version > container_version || preface.trace_version > trace::format_version) {
    throw Error(
        "{} is a shared file of format {}.{}, and this tallymem reads up to {}.{}. Open it with a newer tallymem.",
        name_, preface.version, preface.trace_version, container_version, trace::format_version);
  }
  promised_ = preface.totals;
  check_limits(promised_, name_);
}

Error ContainerReader::damaged(std::string_view how) const {
  return Error("{} is damaged: {}. Ask for it again.", name_, how);
}

std::size_t ContainerReader::decompress(std::span<char> room) {
  ZSTD_outBuffer output{room.data(), room.size(), 0};
  while (output.pos < output.size && !has_ended_) {
    if (taken_ == input_.size()) {
      input_.resize(ZSTD_DStreamInSize());
      input_.resize(file_.read(offset_, input_));
      offset_ += input_.size();
      taken_ = 0;
      advance_(input_.size());
    }
    ZSTD_inBuffer input{input_.data(), input_.size(), taken_};
    const std::size_t before = output.pos;
    const std::size_t left = ZSTD_decompressStream(zstd_.get(), &output, &input);
    if (ZSTD_isError(left) != 0) throw damaged(ZSTD_getErrorName(left));
    taken_ = input.pos;
    has_ended_ = left == 0;
    if (!has_ended_ && input_.empty() && output.pos == before)
      throw Error("{} is truncated, after {} bytes. Ask for it again.", name_, file_.size());
  }
  return output.pos;
}

std::optional<PieceHead> ContainerReader::next(std::string& bytes) {
  PieceHead head{};
  const std::size_t got = decompress({reinterpret_cast<char*>(&head), sizeof head});
  if (got == 0) {
    if (seen_ != promised_) throw damaged("it holds less than it says");
    if (offset_ - input_.size() + taken_ != file_.size()) throw damaged("it goes on after its end");
    return std::nullopt;
  }
  if (got != sizeof head || head.length > max_piece_bytes || head.part > Part::omissions)
    throw damaged("a piece is of no known form");
  seen_.count(head);
  if (exceeds(seen_, promised_)) throw damaged("it holds more than it says");
  bytes.resize(head.length);
  if (decompress(bytes) != bytes.size()) throw damaged("its last piece is cut short");
  return head;
}

}  // namespace tallymem::share
