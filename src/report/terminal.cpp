#include "report/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace tallymem::report {
namespace {

constexpr std::size_t screen_width = 110;

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  unsigned char before = 0;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    // The second set of controls, U+0080 to U+009F, in UTF-8 or as bare bytes.
    const bool is_high_control = byte >= 0x80 && byte < 0xa0 && (before == 0xc2 || before < 0x80);
    const bool is_control = byte < 0x20 || byte == 0x7f || is_high_control;
    if (is_high_control && before == 0xc2) result.pop_back();
    result += is_control ? fmt::format("\\x{:02x}", byte) : std::string(1, character);
    before = is_control ? 0 : byte;
  }
  return result;
}

std::string shell_words(std::span<const std::string> words) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("-_./=:,+@%").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      line += word;
      continue;
    }
    line += '\'';
    for (const char character : word) line += character == '\'' ? std::string("'\\''") : std::string(1, character);
    line += '\'';
  }
  return line;
}

std::string paragraph(std::string_view text, std::size_t indent) {
  std::string result;
  std::string rest = printable(text);
  while (rest.size() > screen_width) {
    std::size_t blank = rest.rfind(' ', screen_width);
    if (blank == std::string::npos || blank <= indent) blank = rest.find(' ', screen_width);
    if (blank == std::string::npos) break;
    result += rest.substr(0, blank) + "\n";
    rest.replace(0, blank + 1, indent, ' ');
  }
  return result + rest + "\n";
}

}  // namespace tallymem::report
