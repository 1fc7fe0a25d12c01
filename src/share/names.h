// The names file, which stays with the owner and says what each stand-in stands for.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "trace/run_file.h"
#include "trace/symbol_table.h"

namespace tallymem::share {

struct Names {
  /// Random, and also in the shared file.
  std::string share;
  /// By the whole text that the shared file has.
  std::map<std::string, std::string> names;
  std::map<std::string, std::vector<std::string>> commands;

  void restore(std::string& text) const;
  void restore(std::vector<std::string>& command) const;
  void restore(trace::RunInfo& info) const;
  void restore(trace::Dictionary& dictionary) const;
  void restore(trace::SymbolTable& table) const;
};

/// The key of a command in `Names`.
std::string joined(const std::vector<std::string>& command);

bool is_names_file(const std::filesystem::path& path);

/// These throw `Error`. Only its owner can read a file that is written.
Names read_names(const std::filesystem::path& path);
void write_names(const std::filesystem::path& path, const Names& names);

}  // namespace tallymem::share
