#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "trace/dictionary.h"

namespace tallymem::trace {

inline constexpr const char* symbols_file = "symbols.json";

struct ModuleSymbols {
  /// Why the module's file could not be read, if it could not.
  std::string problem;
  /// What follows ".so." in its file's real name.
  std::string version;
  /// For each return address, the inlined calls at it and then the real function.
  std::map<std::uint64_t, std::vector<Symbol>> frames;
  /// For each root, by `key_of` its place, the variable and the members that it is.
  std::map<std::string, std::vector<Keeper>> roots;
};

std::string key_of(const RootPlace& place);

/// Kept in a run's folder, so that the trace opens on any machine.
using SymbolTable = std::map<Module, ModuleSymbols>;

/// Empty if the file is missing or damaged: it can be made again. Throws `Error` if it is beyond the limits.
SymbolTable read_symbol_table(const std::filesystem::path& run);

std::string file_text(const SymbolTable& table);
void write_symbol_table(const std::filesystem::path& run, const SymbolTable& table);

/// Adds the paths of an image's roots to its dictionary's keepers.
void name_roots(Dictionary& dictionary, const std::filesystem::path& image, const SymbolTable& table);

/// A symbol with the module that it is in.
struct SourceFrame : Symbol {
  std::string module;
  std::uint64_t offset = 0;
  Language language = Language::native;
};

/// Whether the entry for the module or the source of one of its frames is missing.
bool lacks_code(StackId stack, const Dictionary& dictionary);

/// Innermost first, with inlined calls as frames of their own, and cut to the limits.
std::vector<SourceFrame> source_frames(StackId stack, const Dictionary& dictionary, const SymbolTable& table);

}  // namespace tallymem::trace
