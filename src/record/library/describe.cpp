#include "record/library/describe.h"

#include "record/core/dictionary.h"
#include "record/core/text.h"

namespace tallymem::record::library {
namespace {

using Details = Text<128>;

struct Type {
  char letter;
  std::uint32_t value;
  std::string_view name;
};

constexpr Type types[] = {{'f', 0x29, "C2C"},  {'f', 0x2a, "R2C"}, {'f', 0x2c, "C2R"}, {'f', 0x69, "Z2Z"},
                          {'f', 0x6a, "D2Z"},  {'f', 0x6c, "Z2D"}, {'d', 0, "R_32F"},  {'d', 1, "R_64F"},
                          {'d', 2, "R_16F"},   {'d', 4, "C_32F"},  {'d', 5, "C_64F"},  {'d', 6, "C_16F"},
                          {'d', 14, "R_16BF"}, {'d', 15, "C_16BF"}};

constexpr std::uint32_t max_rank = 3;

template <class Side>
void add_sides(Details& text, std::uint32_t rank, std::uint64_t array) {
  const auto* sides = reinterpret_cast<const Side*>(array);
  for (std::uint32_t index = 0; sides != nullptr && rank <= max_rank && index < rank; ++index) {
    text << (index == 0 ? "" : " x ") << std::uint64_t{sides[index]};
  }
}

void add_field(Details& text, char letter, const Passage& passage, std::size_t index) {
  const auto low = static_cast<std::uint32_t>(passage.argument(index));
  if (letter == 'n') return add_sides<std::uint32_t>(text, low, passage.argument(index + 1));
  if (letter == 'N') return add_sides<std::uint64_t>(text, low, passage.argument(index + 1));
  for (const Type& type : types) {
    if (type.letter == letter && type.value == low) return static_cast<void>(text << type.name);
  }
  text << (letter == 'l' ? passage.argument(index) : low);
}

}  // namespace

trace::NameId describe_object(std::string_view details, const Passage& passage) {
  Details text;
  for (std::size_t at = 0; at < details.size(); ++at) {
    if (details[at] != '%') {
      text << std::string_view(&details[at], 1);
      continue;
    }
    const char digit = details[at + 2];
    add_field(text, details[at + 1], passage, digit >= 'a' ? digit - 'a' + 10 : digit - '0');
    at += 2;
  }
  return details.empty() ? trace::NameId{} : dictionary.lesser_name(text.view());
}

void write_version(Hooked& library) {
  if (library.version_function == 0 || library.version_written.exchange(true)) return;
  int parts[3] = {};
  switch (library.row->version.form) {
    case libraries::VersionRow::Form::property:
      for (int part = 0; part < 3; ++part)
        reinterpret_cast<int (*)(int, int*)>(library.version_function)(part, &parts[part]);
      break;
    case libraries::VersionRow::Form::packed:
      reinterpret_cast<int (*)(int*)>(library.version_function)(&parts[2]);
      if (parts[2] < 10'000) parts[2] = parts[2] / 1000 * 10'000 + parts[2] % 1000;
      parts[0] = parts[2] / 10'000;
      parts[1] = parts[2] / 100 % 100;
      parts[2] %= 100;
      break;
    case libraries::VersionRow::Form::parts:
      reinterpret_cast<void (*)(int*, int*, int*)>(library.version_function)(&parts[0], &parts[1], &parts[2]);
      break;
  }
  Details text;
  for (const int& part : parts) text << (&part == parts ? "" : ".") << static_cast<std::uint64_t>(part);
  dictionary.add(trace::VersionEntry{.of = dictionary.name(library.row->name)}, text.view());
}

}  // namespace tallymem::record::library
