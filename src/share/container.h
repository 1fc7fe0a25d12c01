// The bytes of a shared file, as docs/share.md describes them. It holds no file's name, so it cannot say where
// anything is to be written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "trace/error.h"
#include "trace/file.h"
#include "trace/format.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace tallymem::share {

inline constexpr std::uint32_t container_version = 1;
inline constexpr std::size_t max_piece_bytes = (64 << 10) - sizeof(trace::ChunkHeader);

/// Is told of each stretch of the input that has been read.
using Advance = std::function<void(std::uint64_t bytes)>;

enum class Part : std::uint32_t {
  id,
  run,
  events,
  damage,
  dictionary,
  image,
  symbols,
  info,
  missing,
  checkpoint,
  omissions
};

struct PieceHead {
  Part part;
  std::uint32_t image;  // within the run
  std::uint32_t lane;
  std::uint32_t length;
};

/// Begins an image's piece, and is followed by its header and command line.
struct Fate {
  std::int32_t status;
  std::uint8_t has_status;
  std::uint8_t ending;
  std::uint8_t replaced;
  std::uint8_t unused;
};

struct Totals {
  /// Unpacked, with each piece in whole pages.
  std::uint64_t bytes = 0;
  std::uint64_t runs = 0;
  std::uint64_t images = 0;

  void count(const PieceHead& piece);
  friend bool operator==(const Totals&, const Totals&) = default;
};

constexpr std::size_t chunk_bytes_for(std::size_t length) {
  return (sizeof(trace::ChunkHeader) + length + trace::page_bytes - 1) / trace::page_bytes * trace::page_bytes;
}

/// The most of a part that one run or image may have. Events have only the limit on the whole.
std::uint64_t limit_of(Part part);

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>, "padding could hold anything");
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Whether it begins as a shared file does.
bool is_shared_file(const std::filesystem::path& path);

/// Its functions throw `Error`.
class ContainerWriter {
 public:
  /// Messages call the file `name`.
  ContainerWriter(const std::filesystem::path& path, std::string name);

  /// In as many pieces as it takes, and at least one.
  void add(Part part, std::string_view bytes, std::uint32_t image = 0, std::uint32_t lane = 0);
  Totals finish();

 private:
  void compress(std::string_view bytes, bool is_last);
  void check_stream() const;

  std::string name_;
  std::ofstream file_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> zstd_;
  std::string room_;
  Totals totals_;
};

/// Its functions throw `Error`.
class ContainerReader {
 public:
  ContainerReader(const std::filesystem::path& path, Advance advance);

  /// What the file says that it holds. It is not let exceed that.
  [[nodiscard]] const Totals& totals() const { return promised_; }

  /// Nothing once the end has been reached and the checksum has matched.
  std::optional<PieceHead> next(std::string& bytes);

  [[nodiscard]] Error damaged(std::string_view how) const;

 private:
  /// Fills all of `room`, unless the frame ends.
  std::size_t decompress(std::span<char> room);

  std::string name_;
  trace::InputFile file_;
  Advance advance_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string input_;
  std::size_t taken_ = 0;
  std::uint64_t offset_ = 0;
  bool has_ended_ = false;
  Totals promised_;
  Totals seen_;
};

}  // namespace tallymem::share
