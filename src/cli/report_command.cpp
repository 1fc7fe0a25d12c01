#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <iostream>

#include "cli/analyse.h"
#include "cli/commands.h"
#include "cli/sources.h"
#include "report/html.h"
#include "report/json.h"
#include "report/perfetto.h"
#include "report/terminal.h"
#include "report/text.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

using report::At;

constexpr double max_seconds = 1e9;

void check_moment(const report::Report& report) {
  const auto any_process = [&](auto test) { return std::ranges::any_of(report.processes, test); };
  const auto had_failure = [](const report::Process& process) {
    return !process.failures.empty() && process.failures.front().failure.is_request;
  };
  if (report.at.moment == At::Moment::failure && !any_process(had_failure)) {
    throw Error("--at failure: no request for memory failed in this trace. Try --at peak or --at end.");
  }
  const auto had_ended = [&](const report::Run& run) {
    return run.info.ended && static_cast<double>(*run.info.ended - run.info.started) < report.at.seconds * 1e9;
  };
  if (std::ranges::all_of(report.runs, had_ended) &&
      !any_process([](const auto& process) { return !process.balances.empty(); })) {
    throw Error("--at {}: the program had ended by then. Try --at end.", report.at.seconds);
  }
}

std::string render(report::Report& report, const ReportOptions& options) {
  if (options.format == "json") return report::to_json(report);
  if (options.format == "html") return report::to_html(report);
  if (options.format == "perfetto") return report::to_perfetto(report);
  return report::to_text(report, options.all ? report::Length::everything : report::Length::one_screen);
}

}  // namespace

std::optional<At> parse_at(const std::string& text) {
  if (text == "peak") return At{At::Moment::peak};
  if (text == "end") return At{At::Moment::end};
  if (text == "failure") return At{At::Moment::failure};
  double seconds = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), seconds).ptr;
  const std::string_view unit(end);
  if ((unit.empty() || unit == "s" || unit == " s") && seconds >= 0 && seconds <= max_seconds)
    return At{At::Moment::second, seconds};
  return std::nullopt;
}

void say(const std::string& message) { std::fputs(("tallymem: " + report::printable(message) + "\n").c_str(), stderr); }

void check_output(const std::filesystem::path& file, std::span<const std::filesystem::path> inputs) {
  for (const std::filesystem::path& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(file, input, absent))
      throw Error("cannot write {}: it is what is to be read. Choose another name with -o.", file.string());
  }
  if (trace::is_part_of_run(file))
    throw Error("cannot write {}: it is part of a trace. Choose another name with -o.", file.string());
}

void write_output(const std::string& text, const std::filesystem::path& path) {
  std::ofstream file;
  const bool to_file = !path.empty() && path != "-";
  if (to_file) file.open(path);
  if (!((to_file ? file : std::cout) << text << std::flush)) {
    throw Error("cannot write {}: {}.", to_file ? path.string() : "the report", std::strerror(errno));
  }
}

int report_command(const ReportOptions& options, const Gate& gate) {
  const bool is_picture = options.format == "html" || options.format == "perfetto";
  if (is_picture && options.output.empty() && isatty(STDOUT_FILENO) != 0) {
    throw UsageError("--format {} is not for a terminal. Name a file, as with -o memory.{}", options.format,
                     options.format == "html" ? "html" : "json");
  }
  if (options.format != "html" && options.output.extension() == ".html")
    say(fmt::format("writing {} to {}. For the page, add --format html.", options.format, options.output.string()));
  check_output(options.output, options.folders);
  check_output(options.output, {&options.names, 1});
  symbols::Resolver resolver(findings::needs_lines);
  const Sources sources(options.folders, options.names);
  std::vector<trace::Run> runs(sources.runs().begin(), sources.runs().end());
  for (trace::Run& run : runs)
    std::erase_if(run.images, [&](const trace::Image& image) {
      return options.only_process.value_or(image.header.pid) != image.header.pid;
    });
  report::Report report = analyse(runs, options.at, resolver, is_picture ? Histories::with : Histories::without);
  check_moment(report);
  report.source_folder = options.source_folder;
  gate.apply(report);
  write_output(render(report, options), options.output);
  return gate.is_closed_by(report) ? gate_status : 0;
}

}  // namespace tallymem::cli
