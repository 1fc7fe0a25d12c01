#include "report/labels.h"

#include <cctype>

#include "findings/phrases.h"
#include "findings/places.h"
#include "report/concerns.h"
#include "report/names.h"

namespace tallymem::report {

std::string title_of(const findings::Finding& finding) {
  std::string title = finding.kind;
  std::ranges::replace(title, '-', ' ');
  title[0] = static_cast<char>(std::toupper(title[0]));
  return title;
}

bool has_place(const findings::Finding& finding) {
  if (is_rising(finding)) return !finding.origin.stack.empty();
  return !finding.origin.stack.empty() || (finding.space != trace::Space::host && finding.kind != "slack");
}

bool needs_name(const Report& report, const Process& process) {
  return std::ranges::any_of(report.processes, [&](const Process& other) {
    return &other != &process && (process.devices.empty() || !other.devices.empty());
  });
}

std::string processes_text(const Report& report, const findings::Finding& finding) {
  if (finding.processes.size() > 1) return fmt::format(" (the worst of {} processes)", finding.processes.size());
  const Process& process = report.processes[*finding.processes.begin()];
  return needs_name(report, process) ? ", in " + process_name(report, process) : "";
}

std::string group_name(trace::Space space, ledger::Standing standing) {
  constexpr const char* by_space[] = {"Device memory", "Pinned memory", "Host memory", "Address space"};
  constexpr const char* by_standing[] = {"", "Managed memory", "Borrowed memory", "SYCL buffers"};
  const bool is_plain = standing == ledger::Standing::counted || space != trace::Space::device;
  return is_plain ? by_space[static_cast<int>(space)] : by_standing[static_cast<int>(standing)];
}

std::string chart_name(const Chart& chart) {
  std::string book = book_name({chart.space, chart.device, chart.standing});
  const bool is_apart = chart.space == trace::Space::device &&
                        (chart.standing == ledger::Standing::uncounted || chart.standing == ledger::Standing::borrowed);
  return is_apart ? fmt::format("{} on {}", group_name(chart.space, chart.standing), book) : book;
}

std::vector<Mishap> mishaps_of(const Process& process) {
  std::vector<Mishap> mishaps;
  for (const auto& [failure, call, error, seconds, origin] : process.failures) {
    const bool has_size = failure.is_request && failure.bytes != 0;
    mishaps.push_back(
        {seconds,
         has_size ? fmt::format("{} was refused {}", call, findings::size_text(static_cast<double>(failure.bytes)))
                  : call + " failed",
         fmt::format("{} {}{}", error.empty() ? fmt::format("error {}", failure.code) : error,
                     findings::origin_text(origin),
                     failure.count > 1 ? fmt::format(" (the last of {})", failure.count) : "")});
  }
  for (const auto& [fault, deed, is_in_gpu_memory] : process.faults) {
    if (fault.is_fatal || is_in_gpu_memory)
      mishaps.push_back({deed.seconds, signal_name(fault.signal), findings::origin_text(deed.origin)});
  }
  std::ranges::stable_sort(mishaps, {}, &Mishap::seconds);
  return mishaps;
}

}  // namespace tallymem::report
