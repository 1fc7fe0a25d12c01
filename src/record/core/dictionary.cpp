#include "record/core/dictionary.h"

#include "record/core/image.h"
#include "record/core/intern.h"

namespace tallymem::record {

constinit Dictionary dictionary;

namespace {

constinit InternTable<1 << 15> names;
constexpr int max_lesser_names = 1 << 13;
std::atomic<int> names_made;
constinit InternTable<1 << 9> notes;

}  // namespace

void Dictionary::append(std::size_t size) {
  if (image.epoch == 0) return;
  const File file(image_path(trace::dictionary_file).c_str(), O_WRONLY | O_CREAT);
  if (const int error = file.write(buffer_, size, image.header->dictionary_bytes)) return stop_recording(error);
  image.header->dictionary_bytes += size;
}

trace::NameId Dictionary::name(std::string_view text) {
  const auto [number, is_new] = names.intern(hash_text(text));
  const auto id = static_cast<trace::NameId>(number);
  if (is_new) add(trace::NameEntry{.id = id}, text);
  if (is_new) ++names_made;
  return id;
}

trace::NameId Dictionary::lesser_name(std::string_view text) {
  return names_made < max_lesser_names ? name(text) : trace::NameId{};
}

void Dictionary::note(std::string_view sentence) {
  if (start_image() && notes.intern(hash_text(sentence)).is_new) add(trace::NoteEntry{}, sentence);
}

void Dictionary::forget_parent() {
  mutex_.reset();
  names.clear();
  names_made = 0;
  notes.clear();
}

}  // namespace tallymem::record
