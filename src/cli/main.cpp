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

/// Where the program's own words begin: after `--`, or at the first word that is no option of `run`.
std::size_t find_command(const std::vector<std::string>& words) {
  if (words.empty() || words[0] != "run") return words.size();
  std::size_t index = 1;
  for (; index < words.size() && words[index].starts_with('-') && words[index] != "--"; ++index) {
    for (const char* with_value : {"-o", "--output", "--host", "--fail-on", "--suppressions"}) {
      if (index < words.size() && words[index] == with_value) {
        ++index;
        break;
      }
    }
  }
  return std::min(index, words.size());
}

void add_gate_options(CLI::App& command, Gate& gate) {
  const auto add = [&](const std::string& name, const char* value, const char* help, auto take) {
    const auto take_each = [&gate, name, take](const std::vector<std::string>& values) {
      try {
        for (const std::string& text : values) (gate.*take)(text);
      } catch (const Error& error) {
        std::string message = error.what();
        if (message.ends_with('.')) message.pop_back();
        throw CLI::ValidationError(name, message);
      }
    };
    command.add_option_function<std::vector<std::string>>(name, take_each, help)
        ->allow_extra_args(false)
        ->type_name(value);
  };
  add("--fail-on", "KINDS", "Exit with 86 if there is a problem of these kinds: leak,growth,... or all",
      &Gate::fail_on);
  add("--suppressions", "FILE", "Leave out the findings that this file names", &Gate::suppress_from);
}

void add_format_option(CLI::App& command, std::string& format) {
  command.add_option("--format", format, "Default: text")->check(CLI::IsMember({"text", "json"}))->type_name("");
}

CLI::App* add_who(CLI::App& app, WhoOptions& options) {
  CLI::App* who = app.add_subcommand("who", "Say whose an address is, in each process");
  who->add_option("DIR", options.folder, "A trace folder")->required()->type_name("");
  const auto set_address = [&options](const std::string& text) {
    const auto address = parse_address(text);
    if (!address) throw CLI::ValidationError(text, "give an address in hexadecimal, as 0x7f3a52000000, or in decimal");
    options.address = *address;
  };
  who->add_option_function<std::string>("ADDRESS", set_address, "As 0x7f3a52000000, or in decimal")
      ->required()
      ->type_name("");
  add_format_option(*who, options.format);
  return who;
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Accounts for the GPU and host memory of an unmodified program: who holds it, and why.", "tallymem");
  app.set_version_flag("--version", "tallymem " TALLYMEM_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run a program, record it and print a summary");
  run->add_option("-o,--output", run_options.output, "Add the run to this folder (default: a new one here)")
      ->type_name("DIR");
  const auto set_host = [&](const std::string& name) {
    run_options.host = static_cast<trace::HostMode>(std::ranges::find(trace::host_modes, name) - trace::host_modes);
  };
  run->add_option_function<std::string>("--host", set_host, "How host memory is recorded. Default: sampled")
      ->check(CLI::IsMember({"sampled", "exact", "off"}))
      ->type_name("");
  run->footer("The program follows the options: tallymem run [OPTIONS] [--] PROGRAM [ARG...]");

  ReportOptions report_options;
  CLI::App* report = app.add_subcommand("report", "Report on recorded runs");
  report->add_option("DIR", report_options.folders, "Trace folders")->required()->type_name("");
  add_format_option(*report, report_options.format);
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

  Gate gate;
  add_gate_options(*run, gate);
  add_gate_options(*report, gate);

  WhoOptions who_options;
  const CLI::App* who = add_who(app, who_options);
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
      throw Error("name the program to run: tallymem run [OPTIONS] [--] PROGRAM [ARG...]");
    if (*run) run_command(run_options, gate);
    if (*doctor) return doctor_command();
    if (*report) return report_command(report_options, gate);
    if (*who) who_command(who_options);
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
