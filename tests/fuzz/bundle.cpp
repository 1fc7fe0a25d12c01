#include "bundle.h"

#include <zstd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <fstream>
#include <map>

#include "ledger/saved_form.h"
#include "share/container.h"
#include "trace/records.h"

namespace tallymem::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view part_mark = "\n#PART ";

/// Removes it from the text, with the mark.
std::string take_up_to(std::string_view& text, std::string_view mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(taken.size() + mark.size(), text.size()));
  return std::string(taken);
}

struct Folder {
  fs::path path;
  Folder() {
    std::string name = fs::temp_directory_path() / "tallymem-fuzz-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) std::abort();
    path = name;
  }
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

std::string sealed(const Part& part) {
  std::string bytes;
  trace::Nanoseconds time = 0;
  for (std::string& record : records_in(part.bytes)) {
    auto head = trace::decode<trace::Head>(record);
    if (part.form() == Part::events) head.time = time += head.time;
    std::memcpy(record.data(), &head, sizeof head);
    const std::size_t end = head.type == trace::Type::batch ? trace::batch::end_of(head) : head.size;
    head.check = trace::checksum(head.type, head.size, record.data(), std::min<std::size_t>(end, head.size));
    std::memcpy(record.data(), &head, sizeof head);
    bytes += record;
  }
  return bytes;
}

/// Whatever the name is, this stays within the folder.
fs::path path_of(const Part& part) {
  std::string path = part.name.substr(std::min<std::size_t>(1, part.name.size()), 80);
  path = "./" + path.substr(0, path.find(' '));
  std::erase(path, '\0');
  for (std::size_t at = 0; (at = path.find("..")) != std::string::npos;) path.erase(at, 1);
  return path;
}

}  // namespace

Bundle::Bundle(std::string_view input) : choices(take_up_to(input, part_mark)) {
  while (!input.empty()) parts.push_back({take_up_to(input, "\n"), take_up_to(input, part_mark)});
}

std::string Bundle::bytes() const {
  std::string all = choices;
  for (const Part& part : parts) all.append(part_mark).append(part.name).append("\n").append(part.bytes);
  return all;
}

std::vector<std::string> records_in(std::string_view bytes) {
  std::vector<std::string> records;
  while (bytes.size() >= sizeof(trace::Head)) {
    auto head = trace::decode<trace::Head>(bytes);
    head.size = std::clamp<std::size_t>(head.size, sizeof head, bytes.size()) / 8 * 8;
    std::memcpy(records.emplace_back(bytes.substr(0, head.size)).data(), &head, sizeof head);
    bytes.remove_prefix(head.size);
  }
  return records;
}

std::string compressed(std::string_view bytes) {
  static ZSTD_CCtx* const context = ZSTD_createCCtx();
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  frame.resize(ZSTD_compress2(context, frame.data(), frame.size(), bytes.data(), bytes.size()));
  return frame;
}

std::string checkpoint_of(std::string_view saved) {
  constexpr std::size_t preface_bytes = 32;
  static const std::string blank = ledger::file_bytes({}).substr(0, preface_bytes - sizeof(trace::Nanoseconds));
  const std::optional<ledger::Checkpoint> checkpoint = ledger::load(saved, 16 << 20);
  return blank + std::string(share::bytes_of(checkpoint ? checkpoint->time() : 0)) + compressed(saved);
}

void write_trace(const Bundle& bundle, const fs::path& folder) {
  constexpr std::size_t tidiness = 7;
  std::map<fs::path, std::string> files;
  std::map<std::pair<fs::path, char>, std::uint32_t> sequences;
  for (const Part& part : bundle.parts) {
    const fs::path path = path_of(part);
    std::string bytes = part.form() == Part::events || part.form() == Part::entries ? sealed(part)
                        : part.form() == Part::ledger                               ? checkpoint_of(part.bytes)
                                                                                    : part.bytes;
    if (part.form() == Part::events && path.filename().string().starts_with(trace::segment_prefix)) {
      const trace::ChunkHeader chunk{trace::chunk_magic, static_cast<unsigned char>(part.name.back()),
                                     sequences[{path.parent_path(), part.name.back()}]++,
                                     static_cast<std::uint32_t>(share::chunk_bytes_for(bytes.size())),
                                     static_cast<std::uint32_t>(sizeof chunk + bytes.size())};
      bytes.insert(0, share::bytes_of(chunk)).resize(chunk.capacity);
    }
    files[path] += bytes;
  }
  for (auto& [path, bytes] : files) {
    const auto dictionary = files.find(path.parent_path() / trace::dictionary_file);
    if (path.filename() == trace::header_file && bytes.size() >= sizeof(trace::ImageHeader) &&
        dictionary != files.end() && bundle.choice(tidiness, 8) != 1)
      bytes.replace(offsetof(trace::ImageHeader, dictionary_bytes), 8, share::bytes_of(dictionary->second.size()));
    append(folder / path, bytes);
  }
}

fs::path empty_folder() {
  static const Folder folder;
  for (const fs::path& entry : fs::directory_iterator(folder.path)) fs::remove_all(entry);
  return folder.path;
}

void append(const fs::path& file, std::string_view bytes) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  std::ofstream(file, std::ios::binary | std::ios::app) << bytes;
}

// By the C library's decoder, which shares no mistake with ours.
void expect_harmless(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::mbstate_t state{};
  while (!text.empty()) {
    wchar_t code = static_cast<unsigned char>(text.front());
    const std::size_t length = code < 0x80 ? 1 : std::mbrtowc(&code, text.data(), text.size(), &state);
    if (length > text.size() || (code < 0x20 && code != '\n') || (code >= 0x7f && code < 0xa0)) std::abort();
    text.remove_prefix(length);
  }
  uselocale(before);
}

}  // namespace tallymem::fuzz
