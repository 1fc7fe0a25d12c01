// Findings that the user has asked not to hear of, from a file with one entry a line: KIND: PATTERN
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "findings/finding.h"

namespace tallymem::findings {

/// One or more of the rules' kinds, as people type them: "leak,growth", "Out_of_memory", "all". Throws `Error`.
/// `lost_kind` is one more, which "all" does not stand for.
std::set<std::string> parse_kinds(std::string_view text);

/// For a gate: any finding that has memory to which no pointer leads.
inline constexpr std::string_view lost_kind = "lost";

struct Suppression {
  std::string file;
  int line = 0;
  std::string text;
  std::set<std::string> kinds;
  std::string pattern;
  bool is_used = false;
};

/// Throws `Error`, which names the line.
std::vector<Suppression> read_suppressions(const std::filesystem::path& file);
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file);

/// Moves out the findings of which every stack matches some entry, and marks those entries as used.
std::vector<Finding> suppress(std::vector<Finding>& findings, std::span<Suppression> entries);

}  // namespace tallymem::findings
