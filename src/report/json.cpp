#include "report/json.h"

#include <fmt/format.h>

#include <set>

#include "trace/json_file.h"

namespace tallymem::report {
namespace {

using Json = nlohmann::ordered_json;

// In the order of their enumerations.
constexpr const char* spaces[] = {"device", "pinned", "host", "address-space"};
constexpr const char* endings[] = {"exit", "signal", "cut-off", "running"};
constexpr const char* sources[] = {"none", "own-pid", "matched-pid", "device-total"};
constexpr const char* standings[] = {"counted", "uncounted", "borrowed"};
constexpr const char* severities[] = {"problem", "note"};
constexpr const char* moments[] = {"peak", "end", "failure"};

template <class Enum, std::size_t Count>
const char* name_of(Enum value, const char* const (&names)[Count]) {
  return static_cast<std::size_t>(value) < Count ? names[static_cast<std::size_t>(value)] : "unknown";
}

template <class Items, class Convert>
Json list(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json ordinal(trace::DeviceId device) {
  return device == trace::DeviceId::none ? Json() : Json(static_cast<int>(device));
}

Json frame_json(const trace::SourceFrame& frame) {
  return {{"file", frame.file},
          {"line", frame.line},
          {"function", frame.function},
          {"module", frame.module},
          {"offset", frame.offset}};
}

Json with_origin(Json json, const findings::Origin& origin) {
  json["library"] = origin.library.empty() ? Json() : Json(origin.library);
  json["site"] = origin.own.empty() ? Json() : frame_json(origin.own.front());
  json["stack"] = list(origin.stack, frame_json);
  return json;
}

Json caller_json(const findings::Caller& caller) {
  return {{"bytes", caller.amount.bytes}, {"count", caller.amount.count}, {"frames", list(caller.frames, frame_json)}};
}

Json row_json(const Row& row) {
  return {{"kind", row_of(row.kind).name},
          {"label", row_of(row.kind).label},
          {"bytes", row.amount.bytes},
          {"count", row.amount.count},
          {"sites", row.sites}};
}

Json site_json(const Site& site) {
  return with_origin({{"kind", row_of(site.kind).name},
                      {"bytes", site.amount.bytes},
                      {"count", site.amount.count},
                      {"call", site.call},
                      {"callers", list(site.callers, caller_json)}},
                     site.origin);
}

Json balance_json(const Balance& balance) {
  return {{"space", name_of(balance.space, spaces)},
          {"device", ordinal(balance.device)},
          {"standing", name_of(balance.standing, standings)},
          {"seconds", balance.seconds},
          {"driver_bytes", balance.figure},
          {"explained_bytes", balance.explained},
          {"unexplained_bytes", balance.unexplained()},
          {"rows", list(balance.rows, row_json)},
          {"shared_between", balance.sharers},
          {"sites", list(balance.sites, site_json)},
          {"smaller_sites", balance.smaller_sites}};
}

Json device_json(const Device& device) {
  const trace::DeviceEntry& entry = device.identity.entry;
  return {{"device", ordinal(entry.id)},
          {"name", device.identity.name},
          {"uuid", entry.uuid},
          {"capacity_bytes", entry.capacity},
          {"figure_source", name_of(entry.source, sources)},
          {"observed_bytes", device.observed},
          {"unexplained_bytes", device.unexplained}};
}

Json failure_json(const Failure& failed) {
  const ledger::Failure& failure = failed.failure;
  return with_origin({{"call", failed.call},
                      {"error", failed.error},
                      {"code", failure.code},
                      {"count", failure.count},
                      {"seconds", failed.seconds},
                      {"device", ordinal(failure.device)},
                      {"space", failure.is_request ? Json(name_of(failure.space, spaces)) : Json()},
                      {"requested_bytes", failure.is_request ? Json(failure.bytes) : Json()},
                      {"address", failure.is_request ? Json() : Json(fmt::format("{:#x}", failure.key))}},
                     failed.origin);
}

Json process_json(const Process& process) {
  const trace::Image& image = process.image;
  Json peaks;
  for (std::size_t space = 0; space < trace::space_count; ++space) peaks[spaces[space]] = process.peaks[space];
  return {{"pid", image.header.pid},
          {"parent_pid", image.header.parent_pid},
          {"rank", image.header.rank < 0 ? Json() : Json(image.header.rank)},
          {"run", process.run},
          {"command", image.command},
          {"ended", name_of(image.ending, endings)},
          {"status", image.status},
          {"replaced_by_exec", image.replaced},
          {"complete", process.complete},
          {"peak_bytes", peaks},
          {"devices", list(process.devices, device_json)},
          {"balances", list(process.balances, balance_json)},
          {"failures", list(process.failures, failure_json)}};
}

Json run_json(const Run& run) {
  const trace::RunInfo& info = run.info;
  return {{"folder", run.folder.string()},
          {"command", info.command},
          {"host", info.host},
          {"started_at", info.started_at},
          {"seconds", info.ended ? Json(static_cast<double>(*info.ended - info.started) / 1e9) : Json()},
          {"exit_status", info.exit_status},
          {"signal", info.signal}};
}

Json finding_json(const findings::Finding& finding, const Report& report) {
  std::set<int> ranks;
  for (const std::size_t process : finding.processes) {
    if (const int rank = report.processes[process].image.header.rank; rank >= 0) ranks.insert(rank);
  }
  return with_origin({{"kind", finding.kind},
                      {"severity", name_of(finding.severity, severities)},
                      {"space", name_of(finding.space, spaces)},
                      {"bytes", finding.amount.bytes},
                      {"count", finding.amount.count},
                      {"ranks", ranks},
                      {"processes", finding.processes},
                      {"owner", finding.owner},
                      {"callers", list(finding.callers, caller_json)},
                      {"summary", finding.summary},
                      {"evidence", finding.evidence},
                      {"remedy", finding.remedy}},
                     finding.origin);
}

}  // namespace

std::string to_json(const Report& report) {
  const Json json{
      {"schema", 1},
      {"at",
       report.at.moment == At::Moment::second ? Json(report.at.seconds) : Json(name_of(report.at.moment, moments))},
      {"runs", list(report.runs, run_json)},
      {"processes", list(report.processes, process_json)},
      {"findings", list(report.findings, [&](const auto& finding) { return finding_json(finding, report); })},
      {"notes", report.notes}};
  return trace::json_text(json, 1);
}

}  // namespace tallymem::report
