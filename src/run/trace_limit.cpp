#include "run/trace_limit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "run/clock.h"
#include "run/descriptors.h"
#include "trace/error.h"
#include "trace/file.h"
#include "trace/folder.h"

namespace tallymem::run {
namespace {

using trace::Allowance;

/// No program writes more than about a byte in a nanosecond, so the room that is left is also a time.
constexpr trace::Nanoseconds least_patience = 1'000'000;
/// Work in vain takes at most this share of a core.
constexpr int rest_to_work = 20;
constexpr trace::Nanoseconds rest_after_failure = 1'000'000'000;
/// Looking through a run takes time for each image, so it waits for at least this many new ones.
constexpr std::uint64_t least_images = 64;

Allowance new_allowance(std::uint64_t limit) {
  Allowance allowance{.limit = limit, .reserve = limit / 8, .used = trace::set_aside(limit)};
  allowance.largest_chunk = trace::chunk_bytes_for_share(limit);
  trace::this_boot_id().copy(allowance.boot_id, sizeof allowance.boot_id - 1);
  return allowance;
}

}  // namespace

TraceLimit::TraceLimit(std::filesystem::path run, const Bound& bound) : run_(std::move(run)), bound_(bound) {
  const std::filesystem::path path = run_ / trace::allowance_file;
  const Allowance first = new_allowance(bound.bytes);
  std::string page(trace::page_bytes, '\0');
  std::memcpy(page.data(), &first, sizeof first);
  trace::replace_file(path, page);
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* address = mmap(nullptr, trace::page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (address == MAP_FAILED)
    throw Error("cannot map {}: {}. Choose another folder with -o.", path.string(), std::strerror(error));
  allowance_ = static_cast<Allowance*>(address);
}

TraceLimit::~TraceLimit() { munmap(allowance_, trace::page_bytes); }

void TraceLimit::start_worker() {
  const pid_t run = getpid();
  images_then_ = Allowance::read(allowance_->images);
  allowance_->rest = rest_after_failure;
  worker_ = fork();
  if (worker_ < 0) rest();
  if (worker_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "compactor");
  close_from(0);
  try {
    // If the job runs out of memory, this is what can be spared.
    std::ofstream("/proc/self/oom_score_adj") << 1000;
    if (getppid() == run)
      allowance_->rest = bound_.make_room(run_, *allowance_) ? 0 : rest_to_work * processor_time() + least_patience;
  } catch (...) {  // NOLINT(bugprone-empty-catch): the report tells of any gap that comes of it
  }
  _exit(0);
}

void TraceLimit::rest() {
  worker_ = -1;
  const std::uint64_t used = Allowance::read(allowance_->used);
  const std::uint64_t ceiling = allowance_->ceiling(Allowance::Use::events);
  rest_until_ = now() + Allowance::read(allowance_->rest);
  retry_at_ = used + std::max((ceiling - std::min(ceiling, used)) / 4, bound_.bytes / 64);
}

trace::Nanoseconds TraceLimit::poll() {
  // Where `run` inherits orphans, it may have been reaped among them.
  if (worker_ > 0 && waitpid(worker_, nullptr, WNOHANG) != 0) rest();
  const std::uint64_t used = Allowance::read(allowance_->used);
  const std::uint64_t half = allowance_->halfway();
  const bool is_due = used >= half && (now() >= rest_until_ || used >= retry_at_);
  const bool is_crowded = Allowance::read(allowance_->images) - images_then_ >=
                          std::max(trace::most_ended_images(bound_.bytes), least_images);
  if (worker_ < 0 && bound_.make_room != nullptr && (is_due || is_crowded)) start_worker();
  return std::max({half - std::min(half, used), bound_.bytes / 16, least_patience});
}

void TraceLimit::finish() {
  if (worker_ <= 0) return;
  if (waitpid(worker_, nullptr, WNOHANG) == 0 && kill(worker_, SIGKILL) == 0) waitpid(worker_, nullptr, 0);
  worker_ = -1;
  std::error_code ignored;
  std::filesystem::remove_all(run_ / trace::unfinished_entry, ignored);
}

}  // namespace tallymem::run
