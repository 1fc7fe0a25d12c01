#include "symbols/resolver.h"

#include <cstring>
#include <set>

#include "symbols/elf_file.h"
#include "trace/error.h"

namespace tallymem::symbols {
namespace {

constexpr std::size_t max_held_files = 256;

std::map<trace::Module, Wanted> missing_symbols(const trace::Run& run, trace::SymbolTable& table) {
  std::map<trace::Module, Wanted> wanted;
  for (const trace::Image& image : run.images) {
    trace::Dictionary dictionary;
    dictionary.read(image.folder, image.header.dictionary_bytes);
    std::set<trace::Frame> frames;
    for (const auto& [id, stack] : dictionary.stacks) frames.insert(stack.begin(), stack.end());
    for (const trace::Frame frame : frames) {
      const auto module = dictionary.modules.find(trace::module_of(frame));
      if (module != dictionary.modules.end() && !table[module->second].frames.contains(trace::offset_of(frame))) {
        wanted[module->second].frames.insert(trace::offset_of(frame));
      }
    }
    for (const auto& [id, root] : trace::read_roots(image.folder)) {
      if (std::string key = trace::key_of(root.place); !table[root.module].roots.contains(key))
        wanted[root.module].roots.emplace(std::move(key), root.place);
    }
  }
  return wanted;
}

/// Takes what is known already out of what is wanted.
void reuse(const trace::ModuleSymbols& known, Wanted& wanted, trace::ModuleSymbols& symbols) {
  const auto is_copied = [](const auto& from, auto& to, const auto& key) {
    const auto found = from.find(key);
    return found != from.end() && to.insert(*found).second;
  };
  symbols.version = known.version;
  std::erase_if(wanted.frames, [&](std::uint64_t offset) { return is_copied(known.frames, symbols.frames, offset); });
  std::erase_if(wanted.roots, [&](const auto& root) { return is_copied(known.roots, symbols.roots, root.first); });
}

std::string resolve(const trace::Module& module, const trace::InputFile& file, const Wanted& wanted, bool with_lines,
                    trace::ModuleSymbols& symbols) {
  if (file.error() != 0) return std::strerror(file.error());
  ElfFile elf(module.path, file, with_lines);
  if (!elf.is_open()) return "it is not an ELF file";
  if (elf.build_id() != module.build_id) return "it has been rebuilt since the run";
  std::error_code ignored;
  const std::string real_name = std::filesystem::canonical(module.path, ignored).filename();
  if (const std::size_t at = real_name.rfind(".so."); at != std::string::npos)
    symbols.version = real_name.substr(at + 4);
  // A return address belongs to the line after the call.
  for (const std::uint64_t offset : wanted.frames) symbols.frames[offset] = elf.symbols_at(offset - 1);
  for (const auto& [key, place] : wanted.roots) symbols.roots[key] = elf.path_of(place);
  return "";
}

}  // namespace

bool Resolver::is_own(const trace::Run& run) const {
  return run.folder == adopted_ || trace::is_own_run(run.folder, run.info);
}

void Resolver::hold(const trace::Module& module) {
  if (held_.size() < max_held_files && !held_.contains(module)) held_.emplace(module, trace::InputFile(module.path));
}

void Resolver::learn(const trace::Run& run) {
  if (run.is_shared) return;
  trace::SymbolTable& known = is_own(run) ? known_ : told_;
  for (auto& [module, symbols] : trace::read_symbol_table(run.folder)) {
    if (module.build_id.empty() || !symbols.problem.empty()) continue;
    known[module].version = symbols.version;
    known[module].frames.merge(symbols.frames);
    known[module].roots.merge(symbols.roots);
  }
}

std::string Resolver::resolve_here(const trace::Module& module, const Wanted& wanted, bool is_own,
                                   trace::ModuleSymbols& symbols) const {
  // One reason for all, so that a report which goes back to a stranger does not tell which files there are.
  constexpr const char* absent = "this machine has no file with its build id";
  if (!is_own && !is_open_to_strangers(module)) return absent;
  const auto held = held_.find(module);
  const trace::InputFile reopened(module.path);
  const std::string problem = resolve(module, held != held_.end() ? held->second : reopened, wanted,
                                      needs_lines_ == nullptr || needs_lines_(module.path), symbols);
  return is_own || problem.empty() ? problem : absent;
}

trace::SymbolTable Resolver::complete(const trace::Run& run) {
  if (run.is_shared) return trace::read_symbol_table(run.unpacked);
  trace::SymbolTable table = trace::read_symbol_table(run.folder);
  // With this set, as it is by default on some systems, elfutils asks a server about every library.
  unsetenv("DEBUGINFOD_URLS");
  const bool is_own = this->is_own(run);
  trace::SymbolTable& known = is_own ? known_ : told_;
  bool added = false;
  for (auto& [module, wanted] : missing_symbols(run, table)) {
    trace::ModuleSymbols& symbols = table[module];
    symbols.problem.clear();
    if (const auto same = known.find(module); same != known.end()) reuse(same->second, wanted, symbols);
    if (!wanted.frames.empty() || !wanted.roots.empty())
      symbols.problem = resolve_here(module, wanted, is_own, symbols);
    if (symbols.problem.empty() && !module.build_id.empty()) {
      known[module].version = symbols.version;
      known[module].frames.insert(symbols.frames.begin(), symbols.frames.end());
      known[module].roots.insert(symbols.roots.begin(), symbols.roots.end());
    }
    added |= symbols.problem.empty();
  }
  try {
    if (added && is_own) trace::write_symbol_table(run.folder, table);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a folder that cannot be written still gives a report
  }
  return table;
}

}  // namespace tallymem::symbols
