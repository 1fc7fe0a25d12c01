#include "record/scan/root_file.h"

#include "record/core/allowance.h"
#include "record/core/image.h"
#include "record/route/loaded_module.h"
#include "record/scan/bare_file.h"
#include "record/stack/code_cache.h"

namespace tallymem::record::scan {
namespace {

constexpr std::size_t most_roots = UINT16_MAX - trace::first_root_id;

/// Of all that follows its id.
std::uint64_t hash_of(const void* record, std::size_t size) {
  constexpr std::size_t from = offsetof(trace::RootEntry, build_id_length);
  return hash_text({static_cast<const char*>(record) + from, size - from});
}

}  // namespace

RootFile::RootFile() {
  const BareFile file(image_path(trace::roots_file).c_str());
  alignas(8) char room[trace::max_record_bytes];
  const auto& head = *reinterpret_cast<const trace::Head*>(room);
  // A scan that was killed may have left a part of one, which is written over.
  while (file.read({room, sizeof head}, 8 * written_).size() == sizeof head && head.size >= sizeof(trace::RootEntry) &&
         head.size <= sizeof room && file.read({room, head.size}, 8 * written_).size() == head.size) {
    hashes_.add(hash_of(room, head.size));
    written_ += head.size / 8;
  }
}

trace::KeeperId RootFile::add(const Paths& paths, PathId path) {
  struct {
    trace::RootEntry entry;
    char path[4096];
  } record{};
  trace::RootEntry& entry = record.entry;
  const auto span = paths.is_at_source(path) ? std::nullopt : find_module(paths.source_of(path).code);
  if (!span) return trace::opaque_root;
  const std::span build_id = LoadedModule(*span->map).build_id();
  entry.build_id_length = static_cast<std::uint16_t>(std::min(build_id.size(), sizeof entry.build_id));
  std::copy_n(build_id.data(), entry.build_id_length, entry.build_id);
  const std::string_view name = absolute_path(*span);
  entry.length = static_cast<std::uint32_t>(std::min(name.size(), sizeof record.path));
  std::copy_n(name.data(), entry.length, record.path);
  entry.place = paths.place_of(path, span->map->l_addr);
  const std::size_t size = (sizeof entry + entry.length + 7) / 8 * 8;
  const std::uint64_t hash = hash_of(&record, size);
  const std::size_t index = std::ranges::find(hashes_, hash) - hashes_.begin();
  if (index == most_roots) return {};
  entry.id = static_cast<trace::KeeperId>(trace::first_root_id + index);
  if (index == hashes_.size()) {
    hashes_.add(hash);
    trace::seal(entry, size);
    for (std::size_t at = 0; at < size; at += 8) words_.add(word_at(reinterpret_cast<std::uint64_t>(&record) + at));
  }
  return entry.id;
}

bool RootFile::write() const {
  if (words_.size() == 0) return true;
  const std::uint64_t more = trace::in_pages(8 * (written_ + words_.size())) - trace::in_pages(8 * written_);
  if (!allowance().take(more, trace::Allowance::Use::events)) return false;
  const BareFile file(image_path(trace::roots_file).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW);
  sys(SYS_lseek, file.descriptor(), 8 * written_, SEEK_SET);
  return file.write(std::as_bytes(std::span(words_)));
}

}  // namespace tallymem::record::scan
