// Putting users' text on a terminal.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tallymem::report {

/// With control characters, and bytes that are not UTF-8, written out, so that they cannot act on the terminal or
/// forge a line. A character that would reorder the line is "?".
std::string printable(std::string_view text);

/// Printable, and cut with "..." to at most that many columns.
std::string fitted(std::string_view text, std::size_t columns);

/// Quoted so that a shell reads the same words back.
std::string shell_words(std::span<const std::string> words);

/// If the descriptor is a narrow terminal, paragraphs fit that from now on.
void fit_paragraphs_to(int descriptor);

/// Printable, broken at blanks into lines that fit the screen, of which all but the first are indented.
std::string paragraph(std::string_view text, std::size_t indent);

}  // namespace tallymem::report
