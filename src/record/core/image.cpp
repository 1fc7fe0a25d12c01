#include "record/core/image.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "record/core/allowance.h"
#include "record/core/c_library.h"
#include "record/core/sys.h"
#include "trace/proc_text.h"

namespace tallymem::record {

constinit ImageState image{};

namespace {

enum Phase { untried, starting, recording, off };

// These outlive a fork. The run's folder is kept because the program may since have changed its environment.
Path run_folder;
Path folder;
Text<48> users_stderr;
std::uint32_t last_epoch;
trace::HostSettings host_settings;
bool has_withdrawn;
std::atomic<long> starting_thread;

std::uint64_t resident_peak() {
  // Not on the stack: a signal handler may call _exit on a small one.
  static char room[2048];
  return trace::status_bytes(File("/proc/self/status", O_RDONLY).read(room), "VmHWM:");
}

/// A variable with the rank, and another that must be set too.
struct RankSource {
  const char* rank;
  const char* witness;
};

/// The innermost launcher comes first: torchrun runs within MPI, and both within Slurm. Slurm gives a batch script the
/// rank 0 too, but no step.
constexpr RankSource rank_sources[] = {{"RANK", "LOCAL_RANK"},
                                       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK"},
                                       {"PMI_RANK", "PMI_RANK"},
                                       {"PMIX_RANK", "PMIX_RANK"},
                                       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

std::int32_t rank() {
  for (const auto& [name, witness] : rank_sources) {
    const char* value = std::getenv(name);
    std::int32_t number = -1;
    if (value != nullptr) std::from_chars(value, value + std::strlen(value), number);
    if (number >= 0 && std::getenv(witness) != nullptr) return number;
  }
  return -1;
}

void describe_process(trace::ImageHeader& header) {
  char room[1024];
  struct stat name_space{};
  sys(SYS_stat, "/proc/self/ns/pid", &name_space);
  header.version = trace::format_version;
  header.pid = static_cast<std::int32_t>(sys(SYS_getpid));
  header.parent_pid = static_cast<std::int32_t>(sys(SYS_getppid));
  header.start_ticks = trace::parse_stat(File("/proc/self/stat", O_RDONLY).read(room)).start_ticks;
  header.pid_namespace = name_space.st_ino;
  header.started = now();
  header.resident_peak = resident_peak();
  header.rank = rank();
  header.host = host_settings;
  header.host.is_forked = last_epoch != 0 ? 1 : 0;
  const std::span command(reinterpret_cast<char*>(&header + 1), trace::max_command_bytes);
  header.command_length = static_cast<std::uint32_t>(File("/proc/self/cmdline", O_RDONLY).read(command).size());
  std::atomic_ref(header.magic).store(trace::header_magic, std::memory_order_release);
}

/// Returns 0 or an errno. An exec keeps the process id, and ids are reused, so folders are numbered.
int make_folder() {
  for (std::uint64_t number = trace::Allowance::read(allowance().first_number);; ++number) {
    folder.clear();
    folder << run_folder.view() << "/" << static_cast<std::uint64_t>(sys(SYS_getpid)) << "-" << number;
    const long result = sys(SYS_mkdir, folder.c_str(), 0700);
    if (result != -EEXIST) return static_cast<int>(-result);
  }
}

int open_image(bool is_apart) {
  if (const int error = make_folder()) return error;
  const long header = File(image_path(trace::header_file).c_str(), O_RDWR | O_CREAT).map_new(0, trace::page_bytes);
  if (header < 0) return static_cast<int>(-header);
  image.header = reinterpret_cast<trace::ImageHeader*>(header);
  image.header->is_apart = is_apart ? 1 : 0;
  describe_process(*image.header);
  ++std::atomic_ref(allowance().images);
  return 0;
}

bool has_users_stderr() {
  struct stat file{};
  Text<48> identity;
  return sys(SYS_fstat, STDERR_FILENO, &file) == 0 &&
         (identity << file.st_dev << ":" << file.st_ino).view() == users_stderr.view();
}

/// Writing to a closed pipe, or to a file at its size limit, would raise a signal that the program did not cause.
void warn(std::string_view message) {
  constexpr std::uint64_t signals = 1UL << (SIGPIPE - 1) | 1UL << (SIGXFSZ - 1);
  std::uint64_t before = 0;
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &before, sizeof signals);
  const long result = sys(SYS_write, STDERR_FILENO, message.data(), message.size());
  if (result == -EPIPE || result == -EFBIG) {
    const timespec at_once{};
    sys(SYS_rt_sigtimedwait, &signals, 0, &at_once, sizeof signals);
  }
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof before);
}

void start() {
  if (run_folder.view().empty()) {
    if (const char* name = std::getenv(trace::run_variable)) run_folder << name;
    if (const char* identity = std::getenv(trace::stderr_variable)) users_stderr << identity;
  }
  if (run_folder.view().empty()) {
    image.phase = off;
    return;
  }
  if (last_epoch != 0) forget_parent();
  sys(SYS_madvise, &image, sizeof image, MADV_WIPEONFORK);
  const bool is_apart = !join_allowance(run_folder.view());
  // For its folder and its header.
  if (!allowance().take(2 * trace::page_bytes, trace::Allowance::Use::names)) {
    ++std::atomic_ref(allowance().omissions.turned_away);
    image.phase = off;
    return;
  }
  if (const int error = open_image(is_apart)) {
    allowance().give_back(2 * trace::page_bytes);
    return stop_recording(error);
  }
  image.epoch = ++last_epoch;
  image.phase = recording;
}

}  // namespace

bool start_image() {
  int phase = image.phase.load(std::memory_order_acquire);
  if (phase >= recording) return phase == recording;
  if (has_withdrawn) return false;
  if (environ == nullptr && run_folder.view().empty()) return false;  // the C library has not started yet
  const long thread = sys(SYS_gettid);
  if (phase == untried && image.phase.compare_exchange_strong(phase, starting)) {
    starting_thread = thread;
    start();
  }
  // A signal handler that interrupted the start must not wait for it.
  while (image.phase == starting && starting_thread != thread) sys(SYS_sched_yield);
  return image.phase == recording;
}

bool is_own_process() { return !has_withdrawn && image.header != nullptr && image.header->pid == sys(SYS_getpid); }

void stop_recording(int error) {
  image.epoch = 0;
  if (image.phase.exchange(off) == off) return;
  if (image.header != nullptr) image.header->stop_error = error;
  // One warning does for a family of forks. And the program may have put a file of its own in the place of stderr.
  if ((image.header == nullptr && last_epoch != 0) || !has_users_stderr()) return;
  const char* cause = is_present(describe_error) ? describe_error(error) : nullptr;
  // Not on the stack, which may be small. Only one thread of a process comes here.
  static constinit Text<sizeof(Path) + 200> message;
  message.clear();
  message << "tallymem: recording stopped in process " << static_cast<std::uint64_t>(sys(SYS_getpid))
          << ", which goes on: cannot write " << folder.view() << ": ";
  if (cause != nullptr) {
    message << cause << "\n";
  } else {
    message << "error " << static_cast<std::uint64_t>(error) << "\n";
  }
  warn(message.view());
}

void withdraw() {
  has_withdrawn = true;
  image.epoch = 0;
  if (image.phase.exchange(off) == recording) image.header->stop_error = EPERM;
}

void publish(const trace::HostSettings& settings) { image.header->host = host_settings = settings; }

void record_gap() {
  if (image.header != nullptr) std::atomic_ref(image.header->gaps).fetch_add(1, std::memory_order_relaxed);
}

void record_exit() {
  if (!is_own_process()) return;
  image.header->resident_peak = std::max(image.header->resident_peak, resident_peak());
  image.header->exited = now();
}

Path image_path(std::string_view file) {
  Path path = folder;
  path << "/" << file;
  return path;
}

}  // namespace tallymem::record
