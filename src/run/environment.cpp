#include "run/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "trace/error.h"
#include "trace/folder.h"
#include "trace/format.h"
#include "trace/proc_text.h"

namespace tallymem::run {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view recorder_name = "libtallymem-record.so";

std::string value_of(const std::vector<std::string>& environment, const std::string& name) {
  const auto found =
      std::ranges::find_if(environment, [&](const std::string& entry) { return entry.starts_with(name + "="); });
  return found == environment.end() ? "" : found->substr(name.size() + 1);
}

void set(std::vector<std::string>& environment, const std::string& name, const std::string& value) {
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(name + "="); });
  environment.push_back(name + "=" + value);
}

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ":" + second;
}

}  // namespace

fs::path installation() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

fs::path find_recorder() {
  fs::path recorder = installation() / "lib" / "tallymem" / recorder_name;
  if (access(recorder.c_str(), R_OK) != 0) {
    throw Error("cannot find the recorder, {}. Keep tallymem's bin and lib folders together when you move them.",
                recorder.string());
  }
  return recorder;
}

std::vector<std::string> own_environment() {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

void add_recorder(std::vector<std::string>& environment, const fs::path& recorder, const fs::path& run,
                  trace::HostMode host) {
  if (recorder.string().find_first_of(":;") != std::string::npos) {
    throw Error(
        "cannot load {}: the loader splits paths at colons and semicolons. Move tallymem to a folder without one.",
        recorder.string());
  }
  std::string preload = recorder;
  if (preload.find(' ') != std::string::npos) {  // at which LD_PRELOAD is split too, and LD_LIBRARY_PATH is not
    set(environment, "LD_LIBRARY_PATH", joined(value_of(environment, "LD_LIBRARY_PATH"), recorder.parent_path()));
    preload = recorder_name;
  }
  // Within another run there is a recorder already, and two would each take the other's hooks for the driver.
  const std::string preloaded = value_of(environment, "LD_PRELOAD");
  if (preloaded.find(recorder_name) == std::string::npos) set(environment, "LD_PRELOAD", joined(preloaded, preload));
  set(environment, trace::run_variable, run);
  set(environment, trace::host_variable, trace::host_modes[static_cast<std::size_t>(host)]);
  if (const auto filters = trace::filters_in(trace::proc_text(getpid(), "status")))
    set(environment, trace::filters_variable, std::to_string(filters));
  // NVTX takes one tool, and another that the user has chosen comes first.
  if (value_of(environment, "NVTX_INJECTION64_PATH").empty()) {
    set(environment, "NVTX_INJECTION64_PATH", recorder.parent_path() / "libtallymem-nvtx.so");
  }
  struct stat errors{};
  fstat(STDERR_FILENO, &errors);
  set(environment, trace::stderr_variable, fmt::format("{}:{}", errors.st_dev, errors.st_ino));
  // GCC's AddressSanitizer exits if any library is loaded before it, in case that replaces malloc. Ours leaves it
  // first.
  set(environment, "ASAN_OPTIONS", joined("verify_asan_link_order=0", value_of(environment, "ASAN_OPTIONS")));
}

}  // namespace tallymem::run
