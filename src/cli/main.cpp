#include <CLI/CLI.hpp>
#include <cstdio>

#include "cli/commands.h"
#include "report/terminal.h"
#include "run/program.h"

namespace tallymem::cli {

void say(const std::string& message) { std::fputs(("tallymem: " + report::printable(message) + "\n").c_str(), stderr); }

namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// As `env` and `timeout` do, so that it stands out from the program's own statuses.
constexpr int run_failure_status = 125;

/// Where the program's own words begin: after `--`, or at the first word that is no option of `run`.
std::size_t find_command(const std::vector<std::string>& words) {
  if (words.empty() || words[0] != "run") return words.size();
  std::size_t index = 1;
  for (; index < words.size() && words[index].starts_with('-') && words[index] != "--"; ++index) {
    if (words[index] == "-o" || words[index] == "--output") ++index;
  }
  return std::min(index, words.size());
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Accounts for the GPU memory of an unmodified program: who holds it, and why.", "tallymem");
  app.set_version_flag("--version", "tallymem " TALLYMEM_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run a program, record it and print a summary");
  run->add_option("-o,--output", run_options.output, "Add the run to this folder (default: a new one here)")
      ->type_name("DIR");
  run->footer("The program follows the options: tallymem run [-o DIR] [--] PROGRAM [ARG...]");

  ReportOptions report_options;
  CLI::App* report = app.add_subcommand("report", "Report on recorded runs");
  report->add_option("DIR", report_options.folders, "Trace folders")->required()->type_name("");
  report->add_option("--format", report_options.format, "Default: text")
      ->check(CLI::IsMember({"text", "json"}))
      ->type_name("");
  report->add_option("-o,--output", report_options.output, "Write to this file")->type_name("FILE");
  const auto set_moment = [&](const std::string& text) {
    const auto at = parse_at(text);
    if (!at) throw CLI::ValidationError("--at " + text, "give peak, end, failure, or the seconds since the start");
    report_options.at = *at;
  };
  report
      ->add_option_function<std::string>(
          "--at", set_moment, "The moment of the balance: peak (default), end, failure, or seconds from the start")
      ->type_name("WHEN");
  report->add_flag("--all", report_options.all, "Show every finding and process, and more sites, not one screen");

  const CLI::App* doctor = app.add_subcommand("doctor", "Say what can be seen on this machine, and why not");

  std::filesystem::path obstacle;
  CLI::App* probe = app.add_subcommand("probe")->group("");
  probe->add_option("FILE", obstacle)->required();

  // The program's words are not for the parser, which would take some for options or subcommands of ours.
  const auto command = words.begin() + static_cast<std::ptrdiff_t>(find_command(words));
  run_options.command.assign(command + static_cast<int>(command != words.end() && *command == "--"), words.end());
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(command), words.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (app.get_subcommands().empty() && !words.front().starts_with('-')) {
      say(words.front() + " is not a command. To record a program, put `tallymem run --` before it. See --help.");
    } else {
      say(std::string(error.what()) + ". See --help.");
    }
    return *run ? run_failure_status : usage_status;
  }

  try {
    if (*run && run_options.command.empty())
      throw Error("name the program to run: tallymem run [-o DIR] [--] PROGRAM [ARG...]");
    if (*run) run_command(run_options);
    if (*doctor) return doctor_command();
    if (*report) report_command(report_options);
    if (*probe) probe_command(obstacle);
  } catch (const run::StartError& error) {
    say(error.what());
    return error.status;
  } catch (const std::exception& error) {
    say(error.what());
    return *run ? run_failure_status : failure_status;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return usage_status;
}

}  // namespace
}  // namespace tallymem::cli

int main(int count, char** words) try {
  return tallymem::cli::dispatch({words + std::min(count, 1), words + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "tallymem: %s\n", error.what());
  return tallymem::cli::failure_status;
}
