#include "trace/run_file.h"

#include "trace/error.h"
#include "trace/json_file.h"

namespace tallymem::trace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunInfo, command, host, boot_id, host_memory, started_at, started,
                                                program_pid, ended, exit_status, signal, notes)

std::string file_text(const RunInfo& info) {
  nlohmann::json json = info;
  json["format"] = format_version;
  return json_text(json, 1);
}

void write_run_info(const std::filesystem::path& run, const RunInfo& info) {
  replace_file(run / run_file, file_text(info));
}

std::optional<RunInfo> read_run_info(const std::filesystem::path& run) {
  const InputFile file(run / run_file);
  if (file.error() == EACCES) throw Error("cannot read {}: {}", (run / run_file).string(), std::strerror(EACCES));
  try {
    const auto json = nlohmann::json::parse(file.text());
    check_version(run, json.at("format"));
    return json.get<RunInfo>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void check_version(const std::filesystem::path& what, std::uint64_t version) {
  if (version <= format_version) return;
  throw Error("{} is a trace of format {}, and this tallymem reads up to format {}. Open it with a newer tallymem.",
              what.string(), version, format_version);
}

}  // namespace tallymem::trace
