#pragma once

#include <map>
#include <set>

#include "trace/file.h"
#include "trace/folder.h"
#include "trace/symbol_table.h"

namespace tallymem::symbols {

/// What is to be looked up in one module.
struct Wanted {
  std::set<std::uint64_t> frames;
  std::map<std::string, trace::RootPlace> roots;
};

/// Names the frames and roots of a run, from the files on this machine.
class Resolver {
 public:
  /// `needs_lines` tells by a module's path whether its files and lines are wanted, or only its functions' names.
  explicit Resolver(bool (*needs_lines)(std::string_view) = nullptr) : needs_lines_(needs_lines) {}

  /// Takes a run for the user's own, as its maker can even on a file system that keeps no origin.
  void adopt(std::filesystem::path run) { adopted_ = std::move(run); }

  /// Keeps the module's file open, so that it can still be read after a rebuild has replaced it.
  void hold(const trace::Module& module);

  /// Takes in what a run has stored, for other runs of the same build. A launcher may kill one rank's `run` before it
  /// has resolved anything.
  void learn(const trace::Run& run);

  /// The run's stored table, with any frames that it lacks added, and stored again if the run is the user's own and its
  /// folder can be written. A shared run's is given as it is.
  trace::SymbolTable complete(const trace::Run& run);

 private:
  [[nodiscard]] bool is_own(const trace::Run& run) const;

  /// Returns why it could not, or nothing.
  std::string resolve_here(const trace::Module& module, const Wanted& wanted, bool is_own,
                           trace::ModuleSymbols& symbols) const;

  bool (*needs_lines_)(std::string_view);
  std::filesystem::path adopted_;
  std::map<trace::Module, trace::InputFile> held_;
  trace::SymbolTable known_;
  /// By runs that may be a stranger's. Kept apart, since the files that the user's own runs name are shown.
  trace::SymbolTable told_;
};

}  // namespace tallymem::symbols
