#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "cli/analyse.h"
#include "cli/commands.h"
#include "findings/phrases.h"
#include "nvml/nvml.h"
#include "report/terminal.h"
#include "run/environment.h"
#include "run/session.h"
#include "trace/error.h"

namespace tallymem::cli {
namespace {

namespace fs = std::filesystem;
using findings::size_text;

void answer(bool seen, std::string_view what, std::string_view why) {
  fmt::print("{}", report::paragraph(fmt::format("{:<4}{:<22}{}", seen ? "yes" : "no", what, why), 26));
}

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "tallymem-doctor-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw Error("cannot write {}: {}. Set TMPDIR to another folder.", name, std::strerror(errno));
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

std::string why_no_figure() {
  switch (const int status = nvml::Library().open()) {
    case nvml::success:
      return "NVML does not know this device";
    case nvml::library_not_found:
      return fmt::format(
          "{} is missing. It comes with the driver; a container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility",
          nvml::library_name);
    default:
      return fmt::format("NVML did not start (error {}); see whether nvidia-smi works", status);
  }
}

void tell_of_figure(const report::Device& device) {
  const std::string balance =
      fmt::format("; the test held {} with {} unexplained", size_text(device.observed.value_or(0)),
                  size_text(device.unexplained.value_or(0)));
  switch (device.identity.entry.source) {
    case trace::FigureSource::own_pid:
      return answer(true, "the driver's figure", "NVML lists each process by its own id" + balance);
    case trace::FigureSource::matched_pid:
      return answer(
          true, "the driver's figure",
          "NVML lists other ids, as in a container, and processes are matched by a test allocation" + balance);
    case trace::FigureSource::device_total:
      return answer(true, "the driver's figure",
                    "only as the device's total, in which other processes count too: NVML lists no processes, as under "
                    "WSL or MIG" +
                        balance);
    default:
      return answer(false, "the driver's figure", why_no_figure());
  }
}

bool saw_probe(const report::Process& process) {
  return std::ranges::any_of(process.balances, [](const report::Balance& balance) {
    return std::ranges::any_of(balance.rows, [](const report::Row& row) {
      return row.kind == ledger::Kind::plain && row.amount.bytes == probe_bytes;
    });
  });
}

}  // namespace

int doctor_command() {
  const ScratchFolder scratch;
  const fs::path obstacle_file = scratch.path / "obstacle";
  symbols::Resolver resolver(findings::needs_lines);
  const run::Recording recording = run::record({fs::read_symlink("/proc/self/exe"), "probe", obstacle_file},
                                               scratch.path, run::Streams::shared, resolver, say);
  const report::Report report = analyse(trace::open_runs({&recording.run, 1}), {}, resolver);
  if (report.processes.empty()) {
    answer(false, "processes",
           fmt::format("a test program did not load {}; the loader says why above", run::find_recorder().string()));
    return 1;
  }
  const report::Process& process = report.processes.front();
  const ledger::Bytes resident = process.peaks[static_cast<std::size_t>(trace::Space::host)];
  answer(true, "processes", fmt::format("a test program loaded {}", run::find_recorder().string()));
  const bool has_census = process.host && process.host->figure;
  answer(resident != 0, "resident host memory",
         resident == 0 ? "/proc cannot be read"
         : has_census  ? "from /proc, set against the heap and mappings"
                       : "from /proc, with no balance: /proc/PID/smaps cannot be read");

  const std::string obstacle = trace::InputFile(obstacle_file).text();
  const bool seen = saw_probe(process);
  if (seen) {
    const trace::Device& device = process.devices.front().identity;
    answer(true, "CUDA calls",
           fmt::format("a test allocation was recorded on GPU 0, {} with {}", device.name,
                       size_text(static_cast<double>(device.entry.capacity))));
    tell_of_figure(process.devices.front());
  } else {
    answer(false, "CUDA calls",
           !obstacle.empty() ? obstacle
           : recording.wait_status != 0
               ? "the test program crashed"
               : "a test allocation succeeded and was not recorded: this driver cannot be hooked");
    answer(false, "the driver's figure", "it is read only for recorded CUDA programs");
  }
  trace::Dictionary dictionary;
  dictionary.read(process.image.folder, process.image.header.dictionary_bytes);
  for (const std::string& note : dictionary.notes) answer(false, "everything", note);
  return seen || !obstacle.empty() ? 0 : 1;
}

}  // namespace tallymem::cli
