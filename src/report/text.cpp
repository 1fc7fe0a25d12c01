#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/page.h"

namespace tallymem::report {
namespace {

using findings::counted;
using findings::origin_text;
using findings::seconds_text;
using findings::shortened;
using findings::size_text;

constexpr Limits one_screen{.problems = 3,
                            .evidence = 3,
                            .remarks = 0,
                            .failures = 2,
                            .tables = 1,
                            .rows = 4,
                            .sites = 5,
                            .frames = 2,
                            .callers = 2,
                            .notes = 4};
constexpr Limits everything{all, all, all, all, all, all, all, 4, all, all};

constexpr std::size_t command_width = 50;

bool is_table(const Balance& balance) {
  return balance.space == trace::Space::device && balance.standing == ledger::Standing::counted;
}
Bytes height(const Balance& balance) { return balance.figure.value_or(balance.explained); }

std::string outcome(const trace::RunInfo& info) {
  if (!info.ended) return "has no recorded end";
  const std::string after = seconds_text(static_cast<double>(*info.ended - info.started) / 1e9);
  if (info.signal) return fmt::format("was killed by {} after {}", signal_name(*info.signal), after);
  if (info.exit_status != 0) return fmt::format("failed with status {} after {}", info.exit_status.value_or(0), after);
  return "ended after " + after;
}

class TextReport : Page {
 public:
  TextReport(const Report& report, const Limits& limits) : Page(report, limits) {
    for (const Process& process : report.processes) {
      for (const Balance& balance : process.balances) {
        if (is_table(balance)) tables_.emplace_back(&process, &balance);
      }
    }
    std::ranges::stable_sort(tables_, std::greater{}, [](const auto& table) { return height(*table.second); });
  }

  std::string write_headline() {
    headline();
    return std::move(text_);
  }

  std::string write() {
    headline();
    runs();
    text_ += verdicts_text(report_, limits_);
    each(tables_, limits_.tables, [this](const auto& entry) { table(*entry.first, *entry.second); });
    if (tables_.empty() && gpu_users_ != 0 && report_.at.moment == At::Moment::second) {
      line(0, "No process held GPU memory at {}. Try --at peak.", seconds_text(report_.at.seconds));
    }
    other_tables();
    other_spaces();
    text_ += suppressions_text(report_, limits_);
    closing();
    return std::move(text_);
  }

 private:
  [[nodiscard]] std::string highest_peak() const {
    const Process* process = nullptr;
    const Device* device = nullptr;
    Bytes host = 0;
    for (const Process& candidate : report_.processes) {
      host = std::max(host, candidate.peaks[static_cast<std::size_t>(trace::Space::host)]);
      for (const Device& used : candidate.devices) {
        if (device == nullptr || used.peak > device->peak) std::tie(process, device) = std::pair(&candidate, &used);
      }
    }
    if (report_.processes.empty()) return "No process was recorded.";
    if (device == nullptr) return fmt::format("No use of a GPU was seen; host memory peaked at {}.", size_text(host));
    const trace::DeviceEntry& entry = device->identity.entry;
    return fmt::format("GPU {} peaked at {}{}{}{}.", static_cast<int>(entry.id), size_text(device->peak),
                       process->complete ? "" : " or more",
                       entry.capacity != 0 ? " of " + size_text(static_cast<double>(entry.capacity)) : "",
                       in_process(*process));
  }

  [[nodiscard]] std::string poison() const {
    const bool is_poisoned = std::ranges::any_of(
        report_.processes, [](const Process& process) { return std::ranges::any_of(process.failures, poisons); });
    return is_poisoned ? "A fault on the GPU ended its context. " : "";
  }

  [[nodiscard]] std::string several_runs() const {
    const std::vector<std::string>& command = report_.runs.front().info.command;
    const bool is_one_job = !runs_need_names(report_) && std::ranges::all_of(report_.runs, [&](const Run& run) {
      return run.info.command == command;
    });
    return is_one_job
               ? fmt::format("{} on {} ranks", shortened(shell_words(command), command_width), report_.runs.size())
               : counted(report_.runs.size(), "run");
  }

  void headline() {
    const auto problems = std::ranges::count_if(report_.findings, is_problem);
    const bool complete = report_.whole && std::ranges::all_of(report_.processes, &Process::complete);
    const std::string verdict = problems != 0 ? counted(problems, "problem") + ". "
                                : !complete   ? "The trace lacks events, so a leak could be missed. "
                                : gpu_users_ != 0 && poison().empty() ? "No problem found. "
                                                                      : "";
    const trace::RunInfo& first = report_.runs.front().info;
    const auto failed = std::ranges::count_if(report_.runs, [](const Run& run) { return run.info.exit_status != 0; });
    const bool running = std::ranges::any_of(
        report_.processes, [](const Process& process) { return process.image.ending == trace::Ending::running; });
    const std::string subject =
        report_.runs.size() == 1
            ? shortened(shell_words(first.command), command_width) + " " +
                  (running && !first.ended ? "is running" : outcome(first))
            : several_runs() + (failed != 0 ? fmt::format(", of which {} did not end well", failed) : "");
    line(2, "tallymem: {}. {}{}{}", subject, poison(), verdict, highest_peak());
  }

  void runs() {
    if (report_.runs.size() == 1 || (limits_.rows != all && !runs_need_names(report_))) return;
    std::size_t number = 0;
    each(report_.runs, limits_.rows, [&](const Run& run) {
      line(4, "  run {}: {} on {}: {} {}", ++number, run.info.started_at, run.info.host,
           shortened(shell_words(run.info.command), command_width), outcome(run.info));
    });
    more(report_.runs.size(), limits_.rows);
  }

  [[nodiscard]] std::string moment(const Balance& balance) const {
    constexpr const char* moments[] = {"its peak", "the end", "the failure"};
    if (report_.at.moment == At::Moment::second) return "at " + seconds_text(report_.at.seconds);
    return fmt::format("at {} ({})", moments[static_cast<int>(report_.at.moment)], seconds_text(balance.seconds));
  }

  void table_line(std::string_view label, const std::string& size, std::string_view remark) {
    line(45, "{:<32}{:>10}{}{}", label, size, remark.empty() ? "" : "   ", remark);
  }

  static std::string source_of(const Process& process, const Balance& balance) {
    const auto device =
        std::ranges::find(process.devices, balance.device, [](const Device& used) { return used.identity.entry.id; });
    if (!balance.figure || device == process.devices.end()) return "as recorded: the driver gives no figure";
    return device->identity.entry.source == trace::FigureSource::device_total ? "the rise in the device's total"
                                                                              : "as nvidia-smi shows it";
  }

  void table(const Process& process, const Balance& balance) {
    blank();
    if (gpu_users_ > 1)
      line(2, "In {}: {}", process_name(report_, process),
           shortened(shell_words(process.image.command), command_width));
    table_line(book_name(balance) + " " + moment(balance), size_text(height(balance)), source_of(process, balance));
    for (const Row& row : balance.rows) {
      std::string remark = row.sites != 0 ? counted(row.sites, "site") : "";
      // Kernels are loaded without a module being made, so a count of modules would mislead.
      const bool has_count =
          row.amount.count > 1 && row.kind != ledger::Kind::module && row_of(row.kind).role != ledger::Role::pool;
      if (has_count) remark = fmt::format("{} from {}", row.amount.count, remark);
      if (row.kind == ledger::Kind::shared) remark = fmt::format("{}", fmt::join(balance.sharers, ", "));
      table_line(fmt::format("  {}", row_of(row.kind).label), size_text(row.amount.bytes), remark);
      each(row.owners, limits_.rows,
           [this](const auto& part) { table_line("    for " + part.first + "s", size_text(part.second), ""); });
    }
    if (const auto unexplained = balance.unexplained()) table_line("  unexplained", size_text(*unexplained), "");
    sites("Largest sites", balance);
  }

  void sites(std::string_view title, const Balance& balance) {
    if (balance.sites.empty()) return;
    blank();
    line(0, "{}", title);
    each(balance.sites, limits_.sites, [this](const Site& site) {
      const bool is_plain = row_of(site.kind).role == ledger::Role::allocation;
      const std::string what = is_plain ? fmt::format("{} x {}", site.amount.count, site.call)
                                        : fmt::format("{} ({})", row_of(site.kind).label, site.call);
      if (site.owner.empty()) {
        line(14, "{:>10}  {} {}", size_text(site.amount.bytes), what, origin_text(site.origin));
      } else {
        line(14, "{:>10}  {}{} made {}, {}", size_text(site.amount.bytes), site.owner,
             site.details.empty() ? "" : " (" + site.details + ")", origin_text(site.made),
             site.last_use ? "last used " + origin_text(site.last_use->origin) : "with no use seen");
      }
      if (limits_.sites == all) callers(site.callers, 14);
    });
    if (limits_.sites == all && balance.smaller_sites != 0)
      line(0, "and {}", counted(balance.smaller_sites, "smaller site"));
  }

  void other_tables() {
    if (tables_.size() <= limits_.tables) return;
    blank();
    const auto others = std::span(tables_).subspan(limits_.tables);
    each(others, limits_.rows, [this](const auto& entry) {
      const auto unexplained = entry.second->unexplained();
      line(2, "{}{}: {}{}", book_name(*entry.second), in_process(*entry.first), size_text(height(*entry.second)),
           unexplained ? fmt::format(", {} unexplained", size_text(*unexplained)) : "");
    });
    more(others.size(), limits_.rows);
  }

  void other_spaces() {
    for (const Process& process : report_.processes) {
      const bool is_first = !tables_.empty() && &process == tables_.front().first;
      if (process.devices.empty() && process.balances.empty()) continue;
      if (!is_first && limits_.tables != all) continue;
      std::vector<std::string> parts;
      for (const Balance& balance : process.balances) {
        if (is_table(balance)) continue;
        for (const Row& row : balance.rows) {
          const std::string where =
              balance.space == trace::Space::pinned && row.kind != ledger::Kind::pinned ? " on the host" : "";
          parts.push_back(fmt::format("{} {}{}", size_text(row.amount.bytes), row_of(row.kind).label, where));
        }
        if (limits_.tables == all)
          sites(fmt::format("{}{} {}, outside the driver's figure", book_name(balance), in_process(process),
                            moment(balance)),
                balance);
      }
      parts.push_back(size_text(process.peaks[static_cast<std::size_t>(trace::Space::host)]) +
                      " resident on the host at most");
      blank();
      line(2, "Outside the driver's figure{}: {}.", in_process(process), fmt::join(parts, "; "));
    }
  }

  void closing() {
    std::vector<std::string> versions;
    versions.reserve(report_.versions.size());
    for (const auto& [name, version] : report_.versions) versions.push_back(fmt::format("{} {}", name, version));
    std::ranges::stable_partition(versions, [](const std::string& text) { return text.starts_with("driver "); });
    if (!report_.notes.empty() || !versions.empty()) blank();
    if (!versions.empty()) line(2, "Versions: {}.", fmt::join(versions, ", "));
    each(report_.notes, limits_.notes, [this](const std::string& note) { line(2, "Note: {}", note); });
    more(report_.notes.size(), limits_.notes);
  }

  std::vector<std::pair<const Process*, const Balance*>> tables_;
};

}  // namespace

std::string to_text(const Report& report, Length length) {
  TextReport text(report, length == Length::everything ? everything : one_screen);
  return length == Length::headline ? text.write_headline() : text.write();
}

}  // namespace tallymem::report
