#include "findings/suppressions.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <fstream>
#include <sstream>

#include "findings/phrases.h"
#include "findings/rules.h"
#include "libraries/rows.h"
#include "trace/error.h"

namespace tallymem::findings {
namespace {

constexpr std::size_t max_file_bytes = 1 << 20;
constexpr std::size_t max_line_bytes = 4096;

using Pair = std::pair<std::string_view, std::string_view>;

/// What editors and web pages put in the place of plain characters, or add unseen.
constexpr Pair look_alikes[] = {{"\r\n", "\n"}, {"\r", "\n"},     {"\t", " "},      {"\u00a0", " "}, {"\ufeff", ""},
                                {"\u200b", ""}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};

constexpr Pair unnamed[] = {{"(anonymous namespace)::", ""}};

std::string replaced(std::string_view text, std::span<const Pair> pairs) {
  std::string result;
  while (!text.empty()) {
    const auto pair = std::ranges::find_if(pairs, [text](const Pair& any) { return text.starts_with(any.first); });
    result += pair != pairs.end() ? pair->second : text.substr(0, 1);
    text.remove_prefix(pair != pairs.end() ? pair->first.size() : 1);
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// std::regex would take cubic time on a line of blanks, and stack in proportion to a line's length.

constexpr std::string_view digits = "0123456789";

/// Removes from the front of `text` all that is among `letters`, and returns it.
std::string_view take_all(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  if (is_there) text.remove_prefix(start.size());
  return is_there;
}

/// The line, if what follows a file's colon is like "88", "88:5" or "88 in refine()". Otherwise empty.
std::string_view line_in(std::string_view rest) {
  take_all(rest, " ");
  const std::string_view line = take_all(rest, digits);
  if (take(rest, ":") && take_all(rest, digits).empty()) return {};
  return rest.empty() || (!take_all(rest, " ").empty() && rest.starts_with("in ")) ? line : std::string_view();
}

bool are_parameters(std::string_view text) {
  return text.starts_with('(') && (text.ends_with(')') || text.ends_with(") const"));
}

/// A function's parameters, an object's details and a library's version tell nothing more.
std::string_view without_extras(std::string_view name) {
  for (std::size_t end = 0; end <= name.size(); ++end) {
    const std::string_view stem = name.substr(0, end), rest = name.substr(end);
    if ((stem.ends_with("operator()") || stem.ends_with(".so")) &&
        (are_parameters(rest) || rest.find_first_not_of(".0123456789") == std::string_view::npos))
      return stem;
  }
  const std::size_t open = name.find('(');
  const bool has_extras = open != 0 && open != std::string_view::npos && are_parameters(name.substr(open));
  return has_extras ? trimmed(name.substr(0, open)) : name;
}

/// A place may be pasted as the report prints it: "at solver.cu:88 in refine()".
std::string pattern_in(std::string_view text) {
  if (text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front())
    text = trimmed(text.substr(1, text.size() - 2));
  const std::string_view place = text.starts_with("at ") ? trimmed(text.substr(2)) : text;
  for (std::size_t colon = 0; (colon = place.find(':', colon + 1)) != std::string_view::npos;) {
    if (const std::string_view line = line_in(place.substr(colon + 1)); !line.empty())
      return fmt::format("{}:{}", trimmed(place.substr(0, colon)), line);
  }
  return std::string(without_extras(replaced(text.starts_with("./") ? text.substr(2) : text, unnamed)));
}

/// The kinds end at the first colon, or at the first blank that is not beside a comma or before another kind.
std::size_t end_of_kinds(std::string_view line) {
  const auto word_at = [line](std::size_t at) { return line.substr(at, line.find_first_of(" :,", at) - at); };
  const auto after_blanks = [line](std::size_t at) { return std::min(line.find_first_not_of(' ', at), line.size()); };
  std::size_t list_end = 0;  // of the letters, commas and blanks that a kind is among
  for (std::size_t end = word_at(0).size();;) {
    std::size_t next = after_blanks(end);
    const bool has_comma = line.substr(next).starts_with(',');
    if (has_comma) next = after_blanks(next + 1);
    const std::string_view word = word_at(next);
    if (end == 0 || word.empty()) return end;
    if (!has_comma) {
      if (list_end <= next) list_end = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz-, ", next);
      const std::string_view rest = line.substr(std::min(list_end, line.size()));
      if (std::ranges::count(rules, word, &Rule::kind) == 0 || !rest.starts_with(':') || rest.starts_with("::"))
        return end;
    }
    end = next + word.size();
  }
}

Suppression parse_entry(std::string_view line) {
  const std::string_view kinds = line.substr(0, end_of_kinds(line));
  if (kinds.empty()) throw Error("an entry starts with a kind, as in \"leak: solver.cu:88\"");
  std::string_view rest = trimmed(line.substr(kinds.size()));
  take(rest, ":");
  Suppression entry{.text = std::string(line), .kinds = parse_kinds(kinds), .pattern = pattern_in(trimmed(rest))};
  if (entry.pattern.empty())
    throw Error("name a file, line, function, library or owner after the kind, or * for all, as in \"{}: *\"", kinds);
  return entry;
}

/// Only `*` and `?` are special, since brackets are common in names.
class Glob {
 public:
  explicit Glob(std::string_view pattern) {
    constexpr Pair escapes[] = {{"\\", "\\\\"}, {"[", "\\["}};
    pattern_ = replaced(pattern, escapes);
  }

  [[nodiscard]] bool fits(const std::string& name, int flags = 0) const {
    return !name.empty() && fnmatch(pattern_.c_str(), name.c_str(), flags) == 0;
  }

  /// The whole name, or what follows any of its separators.
  [[nodiscard]] bool fits_tail(const std::string& name, std::string_view separator) const {
    return fits(name) || fnmatch(fmt::format("*{}{}", separator, pattern_).c_str(), name.c_str(), 0) == 0;
  }

 private:
  std::string pattern_;
};

std::string without_template_arguments(std::string_view function) {
  std::string plain;
  int depth = 0;
  for (const char letter : function) {
    depth += static_cast<int>(letter == '<');
    if (depth == 0) plain += letter;
    depth -= static_cast<int>(letter == '>' && depth > 0);
  }
  return plain;
}

bool fits_frame(const Glob& glob, const trace::SourceFrame& frame) {
  const std::string unversioned =
      frame.module.substr(0, frame.module.rfind(".so.")) + (is_shared_library(frame.module) ? ".so" : "");
  const std::string function = replaced(frame.function, unnamed);
  return glob.fits_tail(function, "::") || glob.fits_tail(without_template_arguments(function), "::") ||
         glob.fits_tail(frame.file, "/") ||
         (frame.line != 0 && glob.fits_tail(fmt::format("{}:{}", frame.file, frame.line), "/")) ||
         glob.fits_tail(frame.module, "/") || glob.fits_tail(unversioned, "/");
}

bool covers(const Suppression& entry, const Finding& finding, const Origin& origin) {
  // What is lost is a leak or a note by its size, and an entry holds for both.
  const bool is_for_lost = entry.kinds.contains(std::string(lost_kind)) || entry.kinds.contains("leak");
  if (!entry.kinds.contains(finding.kind) && (!is_for_lost || finding.lost.count == 0)) return false;
  const Glob glob(entry.pattern);
  const libraries::LibraryRow* library = libraries::find_object(finding.owner).library;
  return glob.fits(finding.owner, FNM_CASEFOLD) || glob.fits(finding.call) ||
         (library != nullptr && glob.fits(std::string(library->soname))) || glob.fits(origin.library, FNM_CASEFOLD) ||
         std::ranges::any_of(origin.stack, [&](const trace::SourceFrame& frame) { return fits_frame(glob, frame); });
}

Origin site_alone(const Origin& origin) {
  Origin site{.library = origin.library};
  if (!origin.own.empty()) site.stack = {origin.own.front()};
  return site;
}

}  // namespace

std::set<std::string> parse_kinds(std::string_view text) {
  std::vector<std::string_view> known;
  for (const Rule& rule : rules) {
    if (std::ranges::count(known, rule.kind) == 0) known.push_back(rule.kind);
  }
  std::string plain(text);
  std::ranges::transform(plain, plain.begin(), [](unsigned char letter) {
    return letter == '_' ? '-' : letter == ',' || letter == '|' ? ' ' : std::tolower(letter);
  });
  std::set<std::string> kinds;
  std::istringstream words(plain);
  for (std::string word; words >> word;) {
    if (word == "all" || word == "*") {
      kinds.insert(known.begin(), known.end());
    } else if (std::ranges::count(known, word) != 0 || word == lost_kind) {
      kinds.insert(word);
    } else {
      throw Error("\"{}\" is no kind of finding. The kinds are {}, {}, or all", shortened(word, 40),
                  fmt::join(known, ", "), lost_kind);
    }
  }
  if (kinds.empty()) throw Error("name some of the kinds {}, or all", fmt::join(known, ", "));
  return kinds;
}

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file) {
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {
    throw Error("{}:{}: this is not plain text. If it is UTF-16, save it as UTF-8.", file,
                1 + std::ranges::count(text.substr(0, at), '\n'));
  }
  std::vector<Suppression> entries;
  std::istringstream lines(replaced(text, look_alikes));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    // A lambda's name has a # too, but after no blank.
    const std::string_view entry = trimmed(std::string_view(line).substr(0, (" " + line).find(" #")));
    if (entry.empty()) continue;
    try {
      if (entry.size() > max_line_bytes) throw Error("the line is over {} bytes long", max_line_bytes);
      entries.push_back(parse_entry(entry));
    } catch (const Error& error) {
      throw Error("{}:{}: {}.", file, number, error.what());
    }
    entries.back().file = file;
    entries.back().line = number;
  }
  return entries;
}

std::vector<Suppression> read_suppressions(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  std::string text(max_file_bytes + 1, '\0');
  input.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (input.gcount() > static_cast<std::streamsize>(max_file_bytes))
    throw Error("{} is over 1 MiB, which is too large for a file of suppressions.", file.string());
  if (!input.eof()) throw Error("cannot read the suppressions in {}: {}.", file.string(), std::strerror(errno));
  text.resize(input.gcount());
  return parse_suppressions(text, file);
}

std::vector<Finding> suppress(std::vector<Finding>& findings, std::span<Suppression> entries) {
  std::vector<Finding> kept;
  std::vector<Finding> suppressed;
  for (Finding& finding : findings) {
    const auto is_covered = [&](const Origin& origin) {
      bool any = false;
      for (Suppression& entry : entries) {
        if (covers(entry, finding, origin)) any = entry.is_used = true;
      }
      return any;
    };
    const auto others = std::ranges::count_if(finding.other_origins, is_covered);
    // Of the stacks that were not kept, only the site is known.
    const bool is_rest_covered = !finding.has_more_origins || is_covered(site_alone(finding.origin));
    const bool is_whole = is_covered(finding.origin) && others == std::ssize(finding.other_origins) && is_rest_covered;
    if (!is_whole && (others != 0 || is_covered(finding.origin)))
      finding.evidence.insert(finding.evidence.begin(), "A suppression matches some of its stacks, and not all.");
    (is_whole ? suppressed : kept).push_back(std::move(finding));
  }
  findings = std::move(kept);
  return suppressed;
}

}  // namespace tallymem::findings
