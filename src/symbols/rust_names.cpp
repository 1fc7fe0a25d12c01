#include "symbols/rust_names.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

namespace tallymem::symbols {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

/// Takes a length in decimal from the start of `text`.
std::optional<std::size_t> take_length(std::string_view& text) {
  std::size_t length = 0;
  // An empty name may be followed at once by the next one's length.
  const std::size_t digits = text.starts_with('0') ? 1 : text.size();
  const auto [end, error] = std::from_chars(text.data(), text.data() + digits, length);
  text.remove_prefix(end - text.data());
  return error == std::errc{} && length <= text.size() ? std::optional(length) : std::nullopt;
}

std::optional<char> legacy_escape(std::string_view code) {
  constexpr std::pair<std::string_view, char> named[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                                                         {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};
  for (const auto& [name, letter] : named) {
    if (code == name) return letter;
  }
  char letter = 0;
  if (code.size() == 3 && code[0] == 'u') std::from_chars(code.data() + 1, code.data() + 3, letter, 16);
  return letter >= ' ' && letter <= '~' ? std::optional(letter) : std::nullopt;
}

void add_legacy_part(std::string_view part, std::string& name) {
  if (part.starts_with("_$")) part.remove_prefix(1);
  while (!part.empty()) {
    const std::size_t end = part[0] == '$' ? part.find('$', 1) : std::string_view::npos;
    if (const auto letter = end != std::string_view::npos ? legacy_escape(part.substr(1, end - 1)) : std::nullopt) {
      name += *letter;
      part.remove_prefix(end + 1);
    } else {
      const bool is_scope = part.starts_with("..");
      name += is_scope ? "::" : part.substr(0, 1);
      part.remove_prefix(is_scope ? 2 : 1);
    }
  }
}

/// Only the hash at its end tells it from a name of C++.
std::optional<std::string> legacy_name(std::string_view rest) {
  constexpr std::size_t hash_length = 17;
  std::string name;
  while (const auto length = take_length(rest)) {
    const std::string_view part = rest.substr(0, *length);
    rest.remove_prefix(*length);
    if ((rest == "E" || rest.starts_with("E.")) && part.size() == hash_length && part[0] == 'h' &&
        part.find_first_not_of(hex_digits, 1) == std::string_view::npos && !name.empty())
      return name;
    if (!name.empty()) name += "::";
    add_legacy_part(part, name);
  }
  return std::nullopt;
}

/// Reads the v0 scheme. Each private function is a rule of its grammar.
class V0Name {
 public:
  explicit V0Name(std::string_view symbol) : symbol_(symbol), rest_(symbol) {}

  std::optional<std::string> read() {
    nested(&V0Name::path);
    return failed_ ? std::nullopt : std::optional(name_);
  }

 private:
  using Rule = void (V0Name::*)();

  // References back can form a cycle, or double the name at each step.
  static constexpr int max_depth = 200;
  static constexpr int max_rules = 100'000;
  static constexpr std::size_t max_length = 4096;

  char next() {
    failed_ |= rest_.empty();
    if (failed_) return 0;
    return std::exchange(rest_, rest_.substr(1)).front();
  }
  bool take(char letter) { return rest_.starts_with(letter) && next() != 0; }
  void write(std::string_view text) {
    if (!is_hidden_ && !failed_) name_ += text;
  }

  void nested(Rule rule) {
    failed_ |= depth_ == max_depth || ++rules_ > max_rules || name_.size() > max_length;
    if (failed_) return;
    ++depth_;
    (this->*rule)();
    --depth_;
  }
  void hidden(Rule rule) {
    const bool was_hidden = std::exchange(is_hidden_, true);
    nested(rule);
    is_hidden_ = was_hidden;
  }
  void list(Rule rule, std::string_view separator = "") {
    for (bool is_first = true; !failed_ && !take('E'); is_first = false) {
      if (!is_first) write(separator);
      nested(rule);
    }
  }
  void reference_back(Rule rule) {
    const std::uint64_t at = number();
    failed_ |= at >= symbol_.size() - rest_.size();
    if (failed_ || is_hidden_) return;
    const std::string_view after = std::exchange(rest_, symbol_.substr(at));
    nested(rule);
    rest_ = after;
  }

  std::uint64_t number() {
    constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (take('_')) return 0;
    std::uint64_t value = 0;
    while (!failed_ && !take('_')) {
      const std::size_t digit = digits.find(next());
      failed_ |= digit == std::string_view::npos;
      value = value * digits.size() + digit;
    }
    return value + 1;
  }
  std::uint64_t number_after(char tag) { return take(tag) ? number() + 1 : 0; }

  /// A name that is not ASCII stays in Punycode.
  std::string_view word() {
    take('u');
    const std::optional<std::size_t> length = take_length(rest_);
    take('_');
    if (length && *length <= rest_.size()) return std::exchange(rest_, rest_.substr(*length)).substr(0, *length);
    failed_ = true;
    return "";
  }

  void path() {
    switch (next()) {
      case 'C':
        number_after('s');
        return write(word());
      case 'N':
        return inner_path();
      case 'M':
        impl_path();
        write("<");
        nested(&V0Name::type);
        return write(">");
      case 'X':
        impl_path();
        [[fallthrough]];
      case 'Y':
        write("<");
        nested(&V0Name::type);
        write(" as ");
        nested(&V0Name::path);
        return write(">");
      case 'I':
        nested(&V0Name::path);
        return hidden(&V0Name::arguments);
      case 'B':
        return reference_back(&V0Name::path);
      default:
        failed_ = true;
    }
  }

  void impl_path() {
    number_after('s');
    hidden(&V0Name::path);
  }

  void inner_path() {
    const char space = next();
    nested(&V0Name::path);
    const std::uint64_t index = number_after('s');
    const std::string_view name = word();
    if (space >= 'a') {
      if (!name.empty()) write("::");
      return write(name);
    }
    write(space == 'C' ? "::{closure" : space == 'S' ? "::{shim" : space == 'K' ? "::{constant" : "::{unnamed");
    if (!name.empty()) write(":");
    write(name);
    write("#");
    write(std::to_string(index));
    write("}");
  }

  void arguments() { list(&V0Name::argument); }
  void argument() {
    if (number_after('L') == 0) nested(take('K') ? &V0Name::constant : &V0Name::type);
  }

  void type() {
    constexpr std::string_view basic[] = {"i8",    "bool", "char", "f64", "str",  "f32",  "",    "u8", "isize",
                                          "usize", "",     "i32",  "u32", "i128", "u128", "_",   "",   "",
                                          "i16",   "u16",  "()",   "...", "",     "i64",  "u64", "!"};
    const std::string_view before = rest_;
    const char tag = next();
    if (tag >= 'a' && tag <= 'z') return write(basic[tag - 'a']);
    switch (tag) {
      case 'A':
      case 'S':
        write("[");
        nested(&V0Name::type);
        if (tag == 'A') hidden(&V0Name::constant);
        return write(tag == 'A' ? "; _]" : "]");
      case 'T':
        write("(");
        list(&V0Name::type, ", ");
        return write(")");
      case 'R':
      case 'Q':
        number_after('L');
        write(tag == 'R' ? "&" : "&mut ");
        return nested(&V0Name::type);
      case 'P':
      case 'O':
        write(tag == 'P' ? "*const " : "*mut ");
        return nested(&V0Name::type);
      case 'F':
        write("fn");
        return hidden(&V0Name::signature);
      case 'D':
        write("dyn ");
        number_after('G');
        list(&V0Name::bound, " + ");
        number_after('L');
        return;
      case 'W':
        nested(&V0Name::type);
        return hidden(&V0Name::pattern);
      case 'B':
        return reference_back(&V0Name::type);
      default:
        rest_ = before;
        nested(&V0Name::path);
    }
  }

  void signature() {
    number_after('G');
    take('U');
    if (take('K') && !take('C')) word();
    list(&V0Name::type);
    nested(&V0Name::type);
  }

  void bound() {
    nested(&V0Name::path);
    while (take('p')) {
      word();
      hidden(&V0Name::argument);
    }
  }

  void pattern() {
    if (take('O')) return list(&V0Name::pattern);
    if (!take('R')) return static_cast<void>(next());
    nested(&V0Name::constant);
    nested(&V0Name::constant);
  }

  void constant() {
    switch (next()) {
      case 'p':
        return;
      case 'B':
        return reference_back(&V0Name::constant);
      case 'R':
      case 'Q':
        return nested(&V0Name::constant);
      case 'A':
      case 'T':
        return list(&V0Name::constant);
      case 'V':
        nested(&V0Name::path);
        if (!take('U')) list(next() == 'S' ? &V0Name::field : &V0Name::constant);
        return;
      default:
        take('n');
        while (!failed_ && !take('_')) failed_ |= hex_digits.find(next()) == std::string_view::npos;
    }
  }

  void field() {
    number_after('s');
    word();
    nested(&V0Name::constant);
  }

  std::string_view symbol_;
  std::string_view rest_;
  std::string name_;
  int depth_ = 0;
  int rules_ = 0;
  bool is_hidden_ = false;
  bool failed_ = false;
};

}  // namespace

std::optional<std::string> rust_name(std::string_view symbol) {
  if (symbol.starts_with("_R")) return V0Name(symbol.substr(2)).read();
  return symbol.starts_with("_ZN") ? legacy_name(symbol.substr(3)) : std::nullopt;
}

}  // namespace tallymem::symbols
