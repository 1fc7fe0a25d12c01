#include "share/names.h"

#include <fmt/ranges.h>

#include <cstring>

#include "trace/error.h"
#include "trace/json_file.h"

namespace tallymem::share {
namespace {

constexpr const char* format_key = "tallymem_names";
constexpr std::uint64_t names_version = 1;
constexpr std::uint64_t max_names_bytes = 1 << 30;

}  // namespace

void Names::restore(std::string& text) const {
  if (const auto real = names.find(text); real != names.end()) text = real->second;
}

void Names::restore(std::vector<std::string>& command) const {
  if (const auto real = commands.find(joined(command)); real != commands.end()) command = real->second;
}

void Names::restore(trace::RunInfo& info) const {
  restore(info.command);
  restore(info.host);
  restore(info.boot_id);
  restore(info.started_at);
  for (std::string& note : info.notes) restore(note);
}

void Names::restore(trace::Dictionary& dictionary) const {
  for (auto& [id, name] : dictionary.names) restore(name);
  for (auto& [id, module] : dictionary.modules) restore(module.path);
  for (auto& [of, version] : dictionary.versions) restore(version);
  for (std::string& note : dictionary.notes) restore(note);
  for (auto& [frame, source] : dictionary.sources) {
    for (trace::Symbol& symbol : source.symbols) {
      restore(symbol.function);
      restore(symbol.file);
    }
  }
  for (auto& [id, step] : dictionary.keepers) {
    restore(step.name);
    restore(step.of);
  }
  for (auto& [id, device] : dictionary.devices) {
    restore(device.name);
    std::string uuid = device.entry.uuid;
    restore(uuid);
    device.entry.uuid[uuid.copy(device.entry.uuid, sizeof device.entry.uuid - 1)] = '\0';
  }
}

void Names::restore(trace::SymbolTable& table) const {
  trace::SymbolTable restored;
  while (!table.empty()) {
    auto entry = table.extract(table.begin());
    restore(entry.key().path);
    restore(entry.mapped().problem);
    restore(entry.mapped().version);
    for (auto& [offset, symbols] : entry.mapped().frames) {
      for (trace::Symbol& symbol : symbols) {
        restore(symbol.file);
        restore(symbol.function);
      }
    }
    restored.insert(std::move(entry));
  }
  table = std::move(restored);
}

std::string joined(const std::vector<std::string>& command) { return fmt::format("{}", fmt::join(command, " ")); }

bool is_names_file(const std::filesystem::path& path) try {
  return trace::read_json(trace::InputFile(path), max_names_bytes, path.string()).contains(format_key);
} catch (const std::exception&) {
  return false;
}

Names read_names(const std::filesystem::path& path) {
  const trace::InputFile file(path);
  const auto refusal = [&](std::string_view why) {
    return Error("cannot take names from {}: {}. Give the names file that `tallymem share` wrote, in UTF-8.",
                 path.string(), why);
  };
  if (file.error() != 0) throw refusal(file.error() == EINVAL ? "it is not a file" : std::strerror(file.error()));
  if (file.size() > max_names_bytes) throw refusal("it has over 1 GiB");
  try {
    const auto json = trace::read_json(file, max_names_bytes, path.string());
    if (!json.contains(format_key)) throw refusal("it is some other JSON");
    if (json.at(format_key).get<std::uint64_t>() > names_version) throw refusal("it is from a newer tallymem");
    Names names;
    json.at("share").get_to(names.share);
    json.at("names").get_to(names.names);
    json.at("commands").get_to(names.commands);
    return names;
  } catch (const nlohmann::json::parse_error& error) {
    throw refusal(fmt::format("it is not JSON at byte {}", error.byte));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw refusal(what.substr(what.find(' ') + 1));
  }
}

void write_names(const std::filesystem::path& path, const Names& names) {
  // Sorted by key, so the warning comes first.
  const nlohmann::json json{
      {"KEEP_PRIVATE", "The real names. Do not send this file; give it to `tallymem report --names`."},
      {format_key, names_version},
      {"share", names.share},
      {"commands", names.commands},
      {"names", names.names}};
  trace::replace_file(path, trace::json_text(json, 1));
}

}  // namespace tallymem::share
