#include "compare/present.h"
#include "trace/json_file.h"

namespace tallymem::compare {
namespace {

using Json = nlohmann::ordered_json;

const char* name_of(trace::Space space) { return space_names[static_cast<std::size_t>(space)]; }
Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json site_json(const std::optional<trace::SourceFrame>& site) {
  if (!site) return {};
  return {{"file", site->file},
          {"line", site->line},
          {"function", site->function},
          {"module", site->module},
          {"offset", site->offset}};
}

Json with_change(Json json, const Change& change) {
  json["before_bytes"] = change.before.bytes;
  json["after_bytes"] = change.after.bytes;
  json["change_bytes"] = change.bytes();
  json["error_bytes"] = change.error();
  return json;
}

Json side_json(const Side& side) {
  constexpr const char* names[] = {"peak", "end", "failure"};
  const bool is_timed = side.at.moment == report::At::Moment::second;
  return {{"path", side.path},
          {"at", is_timed ? Json(side.at.seconds) : Json(names[static_cast<int>(side.at.moment)])}};
}

Json totals_json(const Totals& totals) {
  Json spaces;
  for (std::size_t space = 0; space < totals.size(); ++space)
    spaces[space_names[space]] = with_change({}, totals[space]);
  return spaces;
}

Json entry_json(const EntryChange& changed) {
  const Entry& entry = changed.entry;
  Json json = with_change({{"space", name_of(entry.space)}, {"change", changed.verb()}}, changed.change);
  json["before_count"] = changed.change.before.count;
  json["after_count"] = changed.change.after.count;
  json["kind"] = entry.kind;
  json["owner"] = entry.owner;
  json["call"] = unless_empty(entry.call);
  json["library"] = unless_empty(entry.library);
  json["site"] = site_json(changed.latest.site);
  json["site_before"] = site_json(changed.site_before);
  return json;
}

Json process_json(const ProcessChange& process) {
  const auto pid = [](const Process* side) { return side != nullptr ? Json(side->image.header.pid) : Json(); };
  const int rank = process.image().header.rank;
  return {{"rank", rank >= 0 ? Json(rank) : Json()},
          {"command", process.image().command},
          {"before_pid", pid(process.before)},
          {"after_pid", pid(process.after)},
          {"totals", totals_json(process.totals)}};
}

Json findings_json(std::span<const findings::Finding* const> found) {
  Json all = Json::array();
  for (const findings::Finding* finding : found) {
    const std::vector<trace::SourceFrame>& own = finding->origin.own;
    all.push_back({{"kind", finding->kind},
                   {"severity", finding->severity == findings::Severity::problem ? "problem" : "note"},
                   {"space", name_of(finding->space)},
                   {"bytes", finding->amount.bytes},
                   {"count", finding->amount.count},
                   {"owner", finding->owner},
                   {"site", own.empty() ? Json() : site_json(own.front())},
                   {"summary", finding->summary}});
  }
  return all;
}

Json verdict_json(const Verdict& verdict) {
  Json breaches = Json::array();
  for (const Breach& breach : verdict.breaches) {
    breaches.push_back(with_change({{"limit", breach.threshold},
                                    {"space", name_of(breach.space)},
                                    {"rank", breach.rank},
                                    {"resident", breach.is_resident}},
                                   breach.change));
  }
  return {{"passed", verdict.breaches.empty() && verdict.obstacles.empty()},
          {"breaches", breaches},
          {"obstacles", verdict.obstacles}};
}

}  // namespace

std::string to_json(const Comparison& comparison, const Verdict* verdict) {
  Json json{{"schema", 1},
            {"before", side_json(comparison.before)},
            {"after", side_json(comparison.after)},
            {"totals", totals_json(comparison.totals)},
            {"resident", with_change({}, comparison.host.resident.whole)},
            {"sites", Json::array()},
            {"processes", Json::array()},
            {"new_findings", findings_json(comparison.new_findings)},
            {"gone_findings", findings_json(comparison.gone_findings)},
            {"notes", Json::array()},
            {"gate", verdict != nullptr ? verdict_json(*verdict) : Json()}};
  for (const EntryChange& changed : comparison.entries) json["sites"].push_back(entry_json(changed));
  for (const ProcessChange& process : comparison.processes) json["processes"].push_back(process_json(process));
  for (const Doubt& doubt : comparison.doubts) json["notes"].push_back(doubt.text);
  return trace::json_text(json, 1);
}

}  // namespace tallymem::compare
