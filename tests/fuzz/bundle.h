// The input of the trace and share fuzzers, and what they do alike.
//
// An input is a few bytes of choices and then parts, each "\n#PART <name>\n<bytes>". Sizes, checks and compression are
// the harness's business, so that a mutation reaches the code behind them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tallymem::fuzz {

struct Part {
  /// Its first letter says what the bytes are, and the rest is the fuzzer's own to read.
  std::string name;
  std::string bytes;

  /// Events have the time since the one before, so that a repeated stretch goes on in time.
  static constexpr char events = 'e', entries = 'd', header = 'h', json = 'j', ledger = 'l', verbatim = 'v';
  [[nodiscard]] char form() const { return name.empty() ? verbatim : name.front(); }
};

struct Bundle {
  std::string choices;
  std::vector<Part> parts;

  explicit Bundle(std::string_view input);
  [[nodiscard]] std::string bytes() const;

  /// A number below `count`.
  [[nodiscard]] std::size_t choice(std::size_t index, std::size_t count) const {
    return index < choices.size() ? static_cast<unsigned char>(choices[index]) % count : 0;
  }
};

/// Cut by their sizes, which are put right where they would not fit.
std::vector<std::string> records_in(std::string_view bytes);

std::string compressed(std::string_view bytes);

/// The file for a saved ledger.
std::string checkpoint_of(std::string_view saved);

/// Takes the parts' names for paths. Events in a segment are a chunk, whose lane is the name's last letter.
void write_trace(const Bundle& bundle, const std::filesystem::path& folder);

/// The same folder each time, with nothing in it.
std::filesystem::path empty_folder();
void append(const std::filesystem::path& file, std::string_view bytes);

/// Aborts unless the text is UTF-8 with no control code but the line feed.
void expect_harmless(std::string_view text);

}  // namespace tallymem::fuzz
