#include "trace/symbol_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "trace/json_file.h"
#include "trace/limits.h"

namespace tallymem::trace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Symbol, function, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Module, path, build_id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Keeper, hold, name, of)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModuleSymbols, problem, version, frames, roots)

namespace {

const std::vector<Symbol>* find_symbols(const SymbolTable& table, const Module& module, std::uint64_t offset) {
  const auto symbols = table.find(module);
  if (symbols == table.end()) return nullptr;
  const auto found = symbols->second.frames.find(offset);
  return found == symbols->second.frames.end() || found->second.empty() ? nullptr : &found->second;
}

std::vector<Frame> whole_stack(StackId stack, const Dictionary& dictionary) {
  const std::span own = dictionary.stack(stack);
  std::vector<Frame> frames(own.begin(), own.end());
  if (frames.empty() || module_of(frames.back()) != borrowed_stack_module) return frames;
  const std::span borrowed = dictionary.stack(static_cast<StackId>(offset_of(frames.back())));
  frames.pop_back();
  frames.insert(frames.end(), borrowed.begin(), borrowed.end());
  return frames;
}

}  // namespace

SymbolTable read_symbol_table(const std::filesystem::path& run) {
  try {
    const std::filesystem::path path = run / symbols_file;
    return read_json(InputFile::in_trace(path), limits::symbols_bytes, path.string()).get<SymbolTable>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

std::string file_text(const SymbolTable& table) { return json_text(nlohmann::json(table), -1); }

void write_symbol_table(const std::filesystem::path& run, const SymbolTable& table) {
  replace_file(run / symbols_file, file_text(table));
}

std::string key_of(const RootPlace& place) {
  return fmt::format("{} {} {} {} {} {}", static_cast<int>(place.anchor), place.address, place.offset,
                     place.stack_pointer, place.frame_pointer,
                     fmt::join(std::span(place.steps, place.step_count), " "));
}

void name_roots(Dictionary& dictionary, const std::filesystem::path& image, const SymbolTable& table) {
  std::map<std::tuple<KeeperId, Hold, std::string, std::string>, KeeperId> earlier_steps;
  for (const auto& [id, root] : read_roots(image)) {
    const auto module = table.find(root.module);
    if (module == table.end() || !module->second.roots.contains(key_of(root.place))) continue;
    const std::vector<Keeper>& path = module->second.roots.at(key_of(root.place));
    KeeperId parent{};
    for (const Keeper& step : path) {
      const auto next = static_cast<KeeperId>(first_step_id + earlier_steps.size());
      if (step.hold > Hold::pointee || next == KeeperId{first_root_id}) break;
      const KeeperId own = &step == &path.back()
                               ? id
                               : earlier_steps.try_emplace({parent, step.hold, step.name, step.of}, next).first->second;
      dictionary.keepers[own] = {std::exchange(parent, own), step.hold, step.name.substr(0, limits::name_bytes),
                                 step.of.substr(0, limits::name_bytes)};
    }
  }
}

bool lacks_code(StackId stack, const Dictionary& dictionary) {
  return std::ranges::any_of(whole_stack(stack, dictionary), [&](Frame frame) {
    return module_of(frame) != ModuleId{} && !dictionary.modules.contains(module_of(frame)) &&
           !dictionary.sources.contains(frame);
  });
}

std::vector<SourceFrame> source_frames(StackId stack, const Dictionary& dictionary, const SymbolTable& table) {
  static const std::vector<Symbol> unknown(1);
  static const Module no_module;
  std::vector<SourceFrame> frames;
  const auto add = [&](std::span<const Symbol> symbols, const Module& module, std::uint64_t offset, Language language) {
    for (const Symbol& symbol : symbols.first(std::min(symbols.size(), limits::stack_frames - frames.size()))) {
      frames.push_back(
          {{symbol.function.substr(0, limits::name_bytes), symbol.file.substr(0, limits::name_bytes), symbol.line},
           module.path,
           offset,
           language});
    }
  };
  for (const Frame frame : whole_stack(stack, dictionary)) {
    if (const auto source = dictionary.sources.find(frame); source != dictionary.sources.end()) {
      add(source->second.symbols, no_module, 0, source->second.language);
      continue;
    }
    const auto found = dictionary.modules.find(module_of(frame));
    const Module& module = found == dictionary.modules.end() ? no_module : found->second;
    const std::vector<Symbol>* symbols = find_symbols(table, module, offset_of(frame));
    add(symbols != nullptr ? *symbols : unknown, module, offset_of(frame), Language::native);
  }
  return frames;
}

}  // namespace tallymem::trace
