#include "report/perfetto.h"

#include <fmt/format.h>

#include "findings/places.h"
#include "report/describe.h"
#include "report/labels.h"
#include "report/names.h"
#include "report/terminal.h"
#include "report/text.h"
#include "trace/json_file.h"

namespace tallymem::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t max_owner_tracks = 12;

enum class Lane { findings = 1, failures, steps };
constexpr const char* lane_names[] = {"findings", "failures", "steps"};

/// One name for each of the chart's largest owners and sites, and one for the rest; and the number of each strand's.
std::pair<std::vector<std::string>, std::vector<std::uint32_t>> name_tracks(const Chart& chart) {
  std::vector<std::string> names;
  std::vector<std::uint32_t> tracks;
  // The largest strands come first.
  for (const Strand& strand : chart.strands) {
    const bool has_site = row_of(strand.kind).role == ledger::Role::allocation && !strand.place().empty();
    std::string name = has_site ? fmt::format("{}, {}", strand.owner, strand.place()) : strand.owner;
    if (names.size() >= max_owner_tracks && std::ranges::count(names, name) == 0) name = "all others";
    tracks.push_back(static_cast<std::uint32_t>(std::ranges::find(names, name) - names.begin()));
    if (tracks.back() == names.size()) names.push_back(std::move(name));
  }
  return {names, tracks};
}

class Events {
 public:
  explicit Events(const Report& report) : report_(report) {}

  std::string write() {
    for (process_ = 0; process_ < report_.processes.size(); ++process_) {
      if (!process().history.charts.empty()) add_process();
    }
    const Json about{{"summary", headline_of(report_)}, {"notes", report_.notes}};
    return fmt::format("{{\"traceEvents\": [\n{}],\n\"displayTimeUnit\": \"ms\",\n\"metadata\": {}}}\n", text_,
                       trace::json_text(about, -1));
  }

 private:
  [[nodiscard]] const Process& process() const { return report_.processes[process_]; }
  [[nodiscard]] double seconds(trace::Nanoseconds time) const {
    return seconds_since(report_.runs[process().run].info.started, time);
  }

  /// Ids repeat across hosts and execs, so processes are numbered anew. No lane has the number of a process.
  void add(const char* phase, const std::string& name, double seconds, Json more, Lane lane = {}) {
    const std::size_t id = (std::size(lane_names) + 1) * (process_ + 1);
    more.update(
        {{"ph", phase}, {"name", name}, {"pid", id}, {"tid", id + static_cast<int>(lane)}, {"ts", seconds * 1e6}});
    text_ += (text_.empty() ? "" : ",") + trace::json_text(more, -1);
  }

  void count(const std::string& track, double seconds, Bytes bytes) {
    add("C", track, seconds, {{"args", {{"(bytes)", bytes}}}});
  }

  void add_process() {
    const std::string name = process_name(report_, process()) + ": " + shell_words(process().image.command);
    add("M", "process_name", 0, {{"args", {{"name", name}}}});
    for (const Lane lane : {Lane::findings, Lane::failures, Lane::steps})
      add("M", "thread_name", 0, {{"args", {{"name", lane_names[static_cast<int>(lane) - 1]}}}}, lane);
    for (const Chart& chart : process().history.charts) add_chart(chart);
    for (const Mishap& mishap : mishaps_of(process()))
      add("i", mishap.what, mishap.seconds, {{"s", "t"}, {"args", {{"details", mishap.details}}}}, Lane::failures);
    const Steps steps = process().history.steps.value_or(Steps{});
    for (const auto& [when, step] : steps.begun)
      add("i", fmt::format("step {}", step), seconds(when.time), {{"s", "t"}, {"args", {{"step", steps.what}}}},
          Lane::steps);
    for (const findings::Finding& finding : report_.findings) {
      if (finding.processes.contains(process_)) add_finding(finding);
    }
  }

  /// A finding is about the whole life of its process.
  void add_finding(const findings::Finding& finding) {
    const double start = seconds(process().image.header.started);
    const Json details{{"kind", finding.kind},
                       {"severity", finding.severity == findings::Severity::problem ? "problem" : "note"},
                       {"bytes", finding.amount.bytes},
                       {"where", has_place(finding) ? findings::origin_text(finding.origin, 2) : ""},
                       {"evidence", finding.evidence},
                       {"remedy", finding.remedy}};
    add("X", title_of(finding) + ": " + finding.summary, start,
        {{"dur", std::max(seconds(process().history.last_event) - start, 0.0) * 1e6}, {"args", details}},
        Lane::findings);
  }

  void add_chart(const Chart& chart) {
    const std::string book = chart_name(chart) + ": ";
    const auto [names, tracks] = name_tracks(chart);
    ledger::Course course = chart.course;
    course.renumber(tracks);
    std::vector<Bytes> sums(names.size());
    ledger::Course::Point last;
    for (std::size_t index = 0; index < course.points().size(); ++index) {
      const ledger::Course::Point& point = course.points()[index];
      const double time = seconds(point.time);
      if (index == 0 && chart.capacity) count(book + "capacity", time, *chart.capacity);
      if (point.figure != last.figure)
        count(book + (chart.space == trace::Space::host ? "resident" : "the driver's figure"), time,
              point.figure.value_or(0));
      if (point.total != last.total) count(book + "accounted for", time, point.total);
      for (const ledger::Course::Change& change : course.changes_at(index)) {
        if (change.bytes != 0) count(book + "held as " + names[change.part], time, sums[change.part] += change.bytes);
      }
      last = point;
    }
  }

  const Report& report_;
  std::size_t process_ = 0;
  std::string text_;
};

}  // namespace

std::string to_perfetto(const Report& report) { return Events(report).write(); }

}  // namespace tallymem::report
