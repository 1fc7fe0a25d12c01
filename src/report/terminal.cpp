#include "report/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <optional>

namespace tallymem::report {
namespace {

constexpr std::size_t least_width = 40, most_width = 110;
std::size_t screen_width = most_width;

struct Character {
  std::string_view bytes;
  /// Nothing if the bytes are not UTF-8.
  std::optional<char32_t> code;
};

/// Takes one from the front of text that is not empty.
Character take_character(std::string_view& text) {
  constexpr char32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  char32_t code = lead & (0x7f >> length);
  std::size_t taken = 1;
  for (; taken < std::min(length, text.size()) && (text[taken] & 0xc0) == 0x80; ++taken)
    code = code << 6 | (text[taken] & 0x3f);
  const std::string_view bytes = text.substr(0, taken);
  text.remove_prefix(taken);
  const bool is_whole = length == 0 || (length > 1 && length == taken && length < std::size(least_of_length) &&
                                        code >= least_of_length[length]);
  const bool is_assignable = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return {bytes, is_whole && is_assignable ? std::optional(code) : std::nullopt};
}

bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }
bool reorders(char32_t code) { return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069); }

/// A cluster's locales may know no UTF-8, so all from the first wide character on are taken for wide, which at worst
/// cuts a line early.
std::size_t columns_of(const Character& character) {
  constexpr char32_t first_wide = 0x1100;
  return character.code < first_wide ? 1 : 2;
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
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (!code) {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else if (is_control(*code)) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned>(*code));
    } else {
      result += reorders(*code) ? "?" : bytes;
    }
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
    used += columns_of(character);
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
  const std::string whole = printable(text);
  std::string_view rest = whole;
  const std::size_t later_margin = std::min(indent, screen_width - 1);
  for (std::size_t margin = 0; margin + rest.size() > screen_width; margin = later_margin) {
    const std::size_t room = screen_width - margin;
    const auto is_too_early = [&](std::size_t at) { return at == std::string::npos || margin + at <= later_margin; };
    std::size_t blank = rest.rfind(' ', room);
    if (!is_too_early(blank) && blank + 1 < rest.size() && starts_with_unit(rest.substr(blank + 1)))
      blank = rest.rfind(' ', blank - 1);
    if (is_too_early(blank)) blank = rest.find(' ', room);
    if (blank == std::string::npos) break;
    result.append(rest.substr(0, blank)).append("\n").append(later_margin, ' ');
    rest.remove_prefix(blank + 1);
  }
  return result.append(rest).append("\n");
}

}  // namespace tallymem::report
