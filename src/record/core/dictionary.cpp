#include "record/core/dictionary.h"

#include "record/core/image.h"
#include "record/core/intern.h"

namespace tallymem::record {

constinit Dictionary dictionary;

namespace {

constinit InternTable<1 << 12> names;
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
  return id;
}

void Dictionary::note(std::string_view sentence) {
  if (start_image() && notes.intern(hash_text(sentence)).is_new) add(trace::NoteEntry{}, sentence);
}

void Dictionary::forget_parent() {
  mutex_.reset();
  names.clear();
  notes.clear();
}

}  // namespace tallymem::record
