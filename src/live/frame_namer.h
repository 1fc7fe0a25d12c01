#pragma once

#include <cstdlib>
#include <map>
#include <memory>

#include "findings/known_code.h"
#include "symbols/elf_file.h"

namespace tallymem::live {

/// Names frames as they are needed, and keeps the files open for the next. Unlike `symbols::Resolver`, it reads no
/// whole dictionary and writes nothing into the trace.
class FrameNamer {
 public:
  // With this set, elfutils asks a server about every library.
  FrameNamer() { unsetenv("DEBUGINFOD_URLS"); }

  [[nodiscard]] const trace::SymbolTable& table() const { return table_; }

  /// From now on, opens only those files that a stranger's trace may name.
  void distrust() { is_trusting_ = false; }

  /// Takes in what a run has stored, which may be of files that are gone.
  void learn(const std::filesystem::path& run) {
    for (auto& [module, symbols] : trace::read_symbol_table(run)) table_[module].frames.merge(symbols.frames);
  }

  void name(trace::StackId stack, const trace::Dictionary& dictionary) {
    for (const trace::Frame frame : dictionary.stack(stack)) {
      if (trace::module_of(frame) != trace::borrowed_stack_module) {
        name(frame, dictionary);
        continue;
      }
      for (const trace::Frame borrowed : dictionary.stack(static_cast<trace::StackId>(trace::offset_of(frame))))
        name(borrowed, dictionary);
    }
  }

 private:
  void name(trace::Frame frame, const trace::Dictionary& dictionary) {
    const auto module = dictionary.modules.find(trace::module_of(frame));
    if (module == dictionary.modules.end()) return;
    const auto [entry, is_new] = table_[module->second].frames.try_emplace(trace::offset_of(frame));
    // A return address belongs to the line after the call.
    if (symbols::ElfFile* file = is_new ? file_of(module->second) : nullptr)
      entry->second = file->symbols_at(trace::offset_of(frame) - 1);
  }

  /// Null if it cannot be read, or has been rebuilt.
  symbols::ElfFile* file_of(const trace::Module& module) {
    const auto [entry, is_new] = files_.try_emplace(module);
    if (!is_new || !(is_trusting_ || symbols::is_open_to_strangers(module))) return entry->second.get();
    auto file = std::make_unique<symbols::ElfFile>(module.path, trace::InputFile(module.path),
                                                   findings::needs_lines(module.path));
    if (file->is_open() && file->build_id() == module.build_id) entry->second = std::move(file);
    return entry->second.get();
  }

  bool is_trusting_ = true;
  trace::SymbolTable table_;
  std::map<trace::Module, std::unique_ptr<symbols::ElfFile>> files_;
};

}  // namespace tallymem::live
