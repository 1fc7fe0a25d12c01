#include "report/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <cctype>

namespace tallymem::report {
namespace {

constexpr std::size_t least_width = 40, most_width = 110;
std::size_t screen_width = most_width;

struct Character {
  std::string_view bytes;
  std::size_t columns;
};

/// Takes one from the front of text that is not empty. A cluster's locales may know no UTF-8, so all from the first
/// wide character on are taken for wide, which at worst cuts a line early.
Character take_character(std::string_view& text) {
  constexpr char32_t first_wide = 0x1100;
  constexpr char32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  char32_t code = lead & (0x7f >> length);
  std::size_t taken = 1;
  for (; taken < std::min(length, text.size()) && (text[taken] & 0xc0) == 0x80; ++taken)
    code = code << 6 | (text[taken] & 0x3f);
  const std::string_view bytes = text.substr(0, taken);
  text.remove_prefix(taken);
  const bool is_valid = length == 0 || (length > 1 && length == taken && length < std::size(least_of_length) &&
                                        code >= least_of_length[length]);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_valid && !reorders ? Character{bytes, code < first_wide ? 1U : 2U} : Character{"?", 1};
}

/// A size stays on one line.
bool starts_with_unit(std::string_view text) { return text.starts_with("B ") || text.substr(1).starts_with("iB"); }

}  // namespace

void fit_paragraphs_to(int descriptor) {
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col >= least_width)
    screen_width = std::min<std::size_t>(size.ws_col, most_width);
}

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

std::string fitted(std::string_view text, std::size_t columns) {
  const std::string_view dots = columns > 10 ? "..." : "";
  const std::string whole = printable(text);
  std::string result;
  std::size_t before_dots = 0;
  std::size_t used = 0;
  for (std::string_view rest = whole; !rest.empty();) {
    const Character character = take_character(rest);
    used += character.columns;
    if (used > columns) return result.substr(0, before_dots).append(dots);
    result += character.bytes;
    if (used + dots.size() <= columns) before_dots = result.size();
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
    if (blank != std::string::npos && blank > indent && blank + 1 < rest.size() &&
        starts_with_unit(std::string_view(rest).substr(blank + 1)))
      blank = rest.rfind(' ', blank - 1);
    if (blank == std::string::npos || blank <= indent) blank = rest.find(' ', screen_width);
    if (blank == std::string::npos) break;
    result += rest.substr(0, blank) + "\n";
    rest.replace(0, blank + 1, indent, ' ');
  }
  return result + rest + "\n";
}

}  // namespace tallymem::report
