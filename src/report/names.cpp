#include "report/names.h"

#include <fmt/format.h>

#include <iterator>
#include <map>

#include "findings/owner.h"

namespace tallymem::report {

bool runs_need_names(const Report& report) {
  std::map<int, std::size_t> run_of_rank;
  for (const Process& process : report.processes) {
    if (run_of_rank.try_emplace(process.image.header.rank, process.run).first->second != process.run) return true;
  }
  return false;
}

std::string process_name(const Report& report, const Process& process) {
  const trace::ImageHeader& header = process.image.header;
  std::string name = header.rank >= 0 ? fmt::format("rank {} (process {})", header.rank, header.pid)
                                      : fmt::format("process {}", header.pid);
  return runs_need_names(report) ? fmt::format("{} of run {}", name, process.run + 1) : name;
}

std::string book_name(const Balance& balance) {
  if (balance.space == trace::Space::address_space) return "Address space";
  if (balance.space == trace::Space::host) return "The host";
  if (balance.standing == ledger::Standing::layered) return "SYCL buffers";
  if (balance.space != trace::Space::device) return "Pinned host memory";
  return balance.device == trace::DeviceId::none ? "An unknown GPU" : findings::devices_text({balance.device});
}

std::string signal_name(int signal) {
  // From 1 on, as on x86-64. glibc has sigabbrev_np only from 2.32 on.
  constexpr const char* names[] = {"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                   "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                   "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                   "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  const bool has_name = signal >= 1 && signal <= std::ssize(names);
  return has_name ? fmt::format("SIG{}", names[signal - 1]) : fmt::format("signal {}", signal);
}

}  // namespace tallymem::report
