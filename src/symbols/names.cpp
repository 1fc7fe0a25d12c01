#include "symbols/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "symbols/rust_names.h"

namespace tallymem::symbols {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view fortran_letters = "abcdefghijklmnopqrstuvwxyz0123456789_";

bool is_fortran_word(std::string_view word) {
  return !word.empty() && word[0] >= 'a' && word.find_first_not_of(fortran_letters) == nowhere;
}

std::optional<std::string> in_module(std::string_view module, std::string_view name) {
  if (!is_fortran_word(module) || name.empty()) return std::nullopt;
  return std::string(module).append("::").append(name);
}

/// Each part is in lower case, after a capital for a module, submodule, host, procedure or variable.
std::optional<std::string> flang_name(std::string_view parts) {
  std::string name;
  while (!parts.empty()) {
    if (std::string_view("MSFPE").find(parts[0]) == nowhere) return std::nullopt;
    const std::string_view word = parts.substr(1, parts.find_first_not_of(fortran_letters, 1) - 1);
    if (!word.empty()) name.append(name.empty() ? "" : "::").append(word);
    parts.remove_prefix(1 + word.size());
  }
  return name.empty() ? std::nullopt : std::optional(name);
}

std::optional<std::string> fortran_name(std::string_view symbol) {
  constexpr std::string_view gfortran = "_MOD_";
  constexpr std::string_view ifx = "_mp_";
  const auto before_dot = [](std::string_view text) { return text.substr(0, text.find('.')); };
  if (const std::size_t at = symbol.find(gfortran, 2); symbol.starts_with("__") && at != nowhere)
    return in_module(before_dot(symbol.substr(2, at - 2)), before_dot(symbol.substr(at + gfortran.size())));
  symbol = before_dot(symbol);
  // Not `main`, which is the runtime's function that calls it.
  if (is_fortran_main(symbol)) return "MAIN";
  if (symbol.starts_with("_Q")) return flang_name(symbol.substr(2));
  if (!symbol.ends_with('_') || !is_fortran_word(symbol)) return std::nullopt;
  symbol.remove_suffix(1);
  const std::size_t at = symbol.find(ifx);
  return at != nowhere ? in_module(symbol.substr(0, at), symbol.substr(at + ifx.size())) : std::nullopt;
}

std::optional<std::string> cxx_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return demangled ? std::optional<std::string>(demangled.get()) : std::nullopt;
}

/// Where the outermost brackets that end at `end` open.
std::size_t opening(std::string_view name, std::size_t end) {
  int depth = 0;
  for (std::size_t at = end + 1; at-- > 0;) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return at;
  }
  return end;
}

std::string without_signature(std::string_view name) {
  if (const std::size_t end = name.rfind(')'); end != nowhere) name = name.substr(0, opening(name, end));
  if (!name.ends_with('>') || name.find("operator") != nowhere) return std::string(name);
  // Only a template's name has a return type, which ends at the last blank outside all brackets.
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth +=
        static_cast<int>(name[at] == '>' || name[at] == ')') - static_cast<int>(name[at] == '<' || name[at] == '(');
    if (depth == 0 && name[at] == ' ') return std::string(name.substr(at + 1));
  }
  return std::string(name);
}

void erase_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != nowhere;) {
    const std::size_t end = text.find(to, at);
    if (end == nowhere) return;
    text.erase(at, end + to.size() - at);
  }
}

std::string cxx_variable(std::string name) {
  erase_all(name, "(anonymous namespace)", "::");
  erase_all(name, "[abi:", "]");
  const std::size_t end = name.rfind(')');
  const std::size_t last = name.rfind("::");
  // Brackets that a `>` follows are part of a template's argument.
  const bool is_in_function = end != nowhere && last != nowhere && end < last && name.find('>', end) == nowhere;
  return is_in_function ? without_signature(name) + "()" + name.substr(last) : name;
}

/// `thread_local!` keeps its value in a static of its own, within the constant that the program declared.
std::string rust_variable(const std::string& name) {
  return name.substr(0, std::min(name.find("::{constant"), name.find("::{{constant")));
}

}  // namespace

bool is_fortran_main(std::string_view symbol) { return symbol == "MAIN__" || symbol == "_QQmain"; }

std::string readable_name(const char* symbol) {
  if (auto name = rust_name(symbol)) return *name;
  std::optional<std::string> name = cxx_name(symbol);
  if (!name) return fortran_name(symbol).value_or(symbol);
  erase_all(*name, "[abi:", "]");
  return without_signature(*name);
}

std::string readable_variable(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@'));
  if (const auto name = rust_name(symbol)) return rust_variable(*name);
  if (auto name = fortran_name(symbol)) return *name;
  const std::string bare(symbol.substr(0, symbol.find('.')));
  if (const auto name = cxx_name(bare.c_str())) return cxx_variable(*name);
  // A static within a C function is `name.0` for GCC, and `function.name` for Clang.
  const std::string_view rest = symbol.substr(std::min(bare.size() + 1, symbol.size()));
  const std::string_view second = rest.substr(0, rest.find('.'));
  const bool is_suffix = second.find_first_not_of("0123456789") == nowhere || second == "lto_priv" ||
                         second == "llvm" || second == "__uniq";
  return is_suffix || bare.empty() ? bare : std::string(second);
}

}  // namespace tallymem::symbols
