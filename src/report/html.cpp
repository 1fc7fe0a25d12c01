#include "report/html.h"

#include "report/page_data.h"

// The build joins the files of web/ and the plotting library into this one.
asm(".pushsection .rodata\n"
    "tallymem_page_shell: .incbin \"" TALLYMEM_PAGE_SHELL
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" const char tallymem_page_shell[];

namespace tallymem::report {
namespace {

constexpr std::size_t max_data_bytes = 8'000'000;
constexpr std::string_view data_mark = "{/*data*/}";

/// Returns false if there was nothing left to halve.
bool halve(Report& report, std::size_t& processes) {
  constexpr Detail least{.points = 48, .strands = 8, .maps = 0};
  bool is_smaller = false;
  for (Process& process : report.processes) {
    for (Chart& chart : process.history.charts) {
      const std::size_t points = chart.course.points().size();
      const auto strands = static_cast<std::size_t>(std::ranges::count(chart.strands, false, &Strand::is_rest));
      is_smaller |= points > least.points || strands > least.strands || chart.maps.size() > least.maps;
      std::ranges::stable_partition(chart.maps, &ledger::PoolMap::is_landmark);
      chart.maps.resize(chart.maps.size() / 2);
      chart.course.thin_out(std::max(points / 2, least.points));
      chart.keep_strands(std::max(strands / 2, least.strands));
    }
  }
  return is_smaller || (processes /= 2) != 0;
}

}  // namespace

std::string to_html(Report& report) {
  std::size_t processes = max_page_processes;
  std::string data = page_data(report, processes);
  while (data.size() > max_data_bytes && halve(report, processes)) data = page_data(report, processes);
  std::string page = tallymem_page_shell;
  return page.replace(page.find(data_mark), data_mark.size(), data);
}

}  // namespace tallymem::report
