#include "symbols/elf_file.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace tallymem::symbols {
namespace {

constexpr Dwfl_Callbacks callbacks{.find_elf = dwfl_build_id_find_elf,
                                   .find_debuginfo = dwfl_standard_find_debuginfo,
                                   .section_address = dwfl_offline_section_address};

constexpr Dwfl_Callbacks without_debug_file{.find_elf = dwfl_build_id_find_elf,
                                            .find_debuginfo = [](auto...) { return -1; },
                                            .section_address = dwfl_offline_section_address};

constexpr int max_scope_depth = 512;

template <class Range>
Range* find_range(std::vector<Range>& ranges, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  return after != ranges.begin() && address < (after - 1)->end ? &*(after - 1) : nullptr;
}

const char* text_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word number_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
  return number;
}

std::string function_of(Dwarf_Die* die) {
  if (const char* mangled = text_of(die, DW_AT_linkage_name)) return readable_name(mangled);
  const char* name = text_of(die, DW_AT_name);
  return name != nullptr ? name : "";
}

std::string full_path(Dwarf_Die* unit, const char* file) {
  if (file == nullptr) return "";
  const char* folder = text_of(unit, DW_AT_comp_dir);
  return (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

/// Appends the inlined calls that contain the address, outermost first, and tells whether any scope contains it. A
/// lambda's code is described within a scope that does not contain it, so all scopes are searched.
bool find_inlined(Dwarf_Die* scope, Dwarf_Addr address, int depth, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  if (depth == max_scope_depth || dwarf_child(scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
    const bool contains = is_code && dwarf_haspc(&child, address) == 1;
    if (contains && tag != DW_TAG_lexical_block) calls.push_back(child);
    if (!contains && tag == DW_TAG_inlined_subroutine) continue;
    if (find_inlined(&child, address, depth + 1, calls) || contains) return true;
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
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

}  // namespace

bool is_open_to_strangers(const trace::Module& module) {
  const std::string path = std::filesystem::path(module.path).lexically_normal();
  const auto is_under = [&](std::string_view folder) { return path.starts_with(folder); };
  return !module.build_id.empty() && module.path.find('\0') == std::string::npos && is_under("/") &&
         !is_under("/proc/") && !is_under("/sys/") && !is_under("/dev/");
}

std::string readable_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr,
      std::free);
  if (!demangled) return symbol;
  std::string_view name = demangled.get();
  // Rust ends its names with a hash.
  constexpr std::size_t hash_length = 16;
  if (const std::size_t at = name.rfind("::h");
      at != std::string_view::npos && name.size() == at + 3 + hash_length &&
      name.find_first_not_of("0123456789abcdef", at + 3) == std::string_view::npos)
    return std::string(name.substr(0, at));
  if (const std::size_t end = name.rfind(')'); end != std::string_view::npos) name = name.substr(0, opening(name, end));
  if (!name.ends_with('>') || name.find("operator") != std::string_view::npos) return std::string(name);
  // Only a template's name has a return type, which ends at the last blank outside all brackets.
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth +=
        static_cast<int>(name[at] == '>' || name[at] == ')') - static_cast<int>(name[at] == '<' || name[at] == '(');
    if (depth == 0 && name[at] == ' ') return std::string(name.substr(at + 1));
  }
  return std::string(name);
}

ElfFile::ElfFile(const std::string& path, const trace::InputFile& file, bool with_lines)
    : session_(dwfl_begin(with_lines ? &callbacks : &without_debug_file), dwfl_end), with_lines_(with_lines) {
  const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return;
  // At base 0, addresses are the file's own. On success, elfutils closes the descriptor.
  module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), descriptor, 0, true);
  if (module_ == nullptr) close(descriptor);
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

std::string ElfFile::build_id() const {
  const unsigned char* bytes = nullptr;
  GElf_Addr address = 0;
  const int size =
      std::clamp<int>(dwfl_module_build_id(module_, &bytes, &address), 0, sizeof trace::ModuleEntry::build_id);
  return fmt::format("{:02x}", fmt::join(std::span(bytes, size), ""));
}

void ElfFile::index_functions() {
  for (int index = dwfl_module_getsymtab(module_) - 1; index > 0; --index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
      functions_.push_back({address, address + symbol.st_size, name});
    }
  }
  std::ranges::stable_sort(functions_, {}, &Range<const char*>::start);
}

void ElfFile::index_units() {
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias_)) != nullptr;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
      if (start > 1) units_.push_back({start, end, *unit});  // code that the linker dropped is put at 0 or 1
    }
  }
  std::ranges::stable_sort(units_, {}, &Range<Dwarf_Die>::start);
}

std::vector<trace::Symbol> ElfFile::symbols_at(std::uint64_t address) {
  if (!std::exchange(indexed_, true)) {
    index_functions();
    if (with_lines_) index_units();
  }
  std::vector<trace::Symbol> symbols(1);
  const auto* function = find_range(functions_, address);
  if (auto* range = find_range(units_, address - bias_)) {
    Dwarf_Die* unit = &range->value;
    if (Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias_)) {
      symbols[0].file = full_path(unit, dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &symbols[0].line);
    }
    // With -gsplit-dwarf, scopes are in another file.
    Dwarf_Die split{};
    std::uint8_t type = 0;
    dwarf_cu_info(unit->cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    std::vector<Dwarf_Die> calls;
    find_inlined(type == DW_UT_skeleton && split.cu != nullptr ? &split : unit, address - bias_, 0, calls);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    for (; !calls.empty(); calls.pop_back()) {
      Dwarf_Die* call = &calls.back();
      symbols.back().function = function_of(call);
      if (dwarf_tag(call) != DW_TAG_inlined_subroutine) break;
      symbols.push_back(
          {.file = full_path(unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr)),
           .line = static_cast<int>(number_of(call, DW_AT_call_line))});
    }
  }
  if (symbols.back().function.empty() && function != nullptr) symbols.back().function = readable_name(function->value);
  return symbols;
}

}  // namespace tallymem::symbols
