#include "record/core/sys.h"

#include <sys/resource.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "trace/host_format.h"

namespace tallymem::record {
namespace {

char zeros[256 << 10];  // never written, so it takes no memory

std::atomic<std::uint64_t> placed;

/// Flags that do nothing to our files and that no program combines. They tell a descriptor of ours from the very
/// moment at which it is opened, as no list could.
constexpr int mark = O_ASYNC | O_NOFOLLOW;
/// An emulated kernel may drop them.
std::atomic<bool> marks_are_kept;

// Each counts a thread's outermost `File`.
std::atomic<std::uint64_t> files_begun, files_ended;
constinit thread_local struct {
  int count;
  std::uint64_t signals;
} own_files{};

Mutex gate;
std::atomic<bool> is_gate_shut;
/// A thread that has a `File` may be waiting for a disk, or for the lock of one that waits at the gate.
constexpr trace::Nanoseconds longest_wait = 1'000'000'000;

bool has_mark(long flags) { return flags >= 0 && (flags & mark) == mark; }

void begin_file() {
  if (own_files.count == 0) own_files.signals = block_signals();
  if (own_files.count++ != 0) return;
  for (++files_begun; is_gate_shut; ++files_begun) {
    ++files_ended;
    const std::lock_guard wait(gate);
  }
}

void end_file() {
  if (--own_files.count != 0) return;
  ++files_ended;
  restore_signals(own_files.signals);
}

/// Of a text such as "monotonic -5 250", which has seconds and nanoseconds.
trace::Nanoseconds clock_offset(std::string_view text) {
  std::int64_t parts[2] = {};
  for (std::int64_t& part : parts) {
    text.remove_prefix(std::min(text.find_first_of("-0123456789"), text.size()));
    text.remove_prefix(std::from_chars(text.begin(), text.end(), part).ptr - text.begin());
  }
  return static_cast<trace::Nanoseconds>(parts[0] * 1'000'000'000 + parts[1]);
}

}  // namespace

void find_clock_lead() {
  // Kept for a child that is forked after the environment was cleared.
  static trace::Nanoseconds runs_offset;
  if (const char* text = std::getenv(trace::clock_variable)) runs_offset = clock_offset(text);
  char room[40];
  const std::string_view own = File("/proc/self/timens_offsets", O_RDONLY).read(room);
  if (!own.empty()) clock_lead = clock_offset(own) - runs_offset;
}

std::uintptr_t next_place(std::size_t bytes) {
  const std::size_t pages = (bytes + trace::page_bytes - 1) / trace::page_bytes;
  return trace::recorder_window + placed.fetch_add(pages * trace::page_bytes) % trace::recorder_window_bytes;
}

File::File(const char* path, int flags) {
  begin_file();
  descriptor_ = sys(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | mark, 0600);
  // A program that has closed a standard stream may still write to it, from another thread.
  constexpr long first_free = 3;
  if (descriptor_ >= 0 && descriptor_ < first_free) {
    sys(SYS_close, std::exchange(descriptor_, sys(SYS_fcntl, descriptor_, F_DUPFD_CLOEXEC, first_free)));
  }
  if (!marks_are_kept && has_mark(sys(SYS_fcntl, descriptor_, F_GETFL))) marks_are_kept = true;
}

File::~File() {
  if (descriptor_ >= 0 && !is_lost()) sys(SYS_close, descriptor_);
  end_file();
}

bool File::is_lost() const { return marks_are_kept && !has_mark(sys(SYS_fcntl, descriptor_, F_GETFL)); }

bool File::is_programs(int descriptor) {
  const std::uint64_t ended = files_ended;
  const long flags = sys(SYS_fcntl, descriptor, F_GETFL);
  return flags != -EBADF && (!has_mark(flags) || files_begun == ended);
}

void File::forget_parent() {
  files_begun = files_ended = 0;
  is_gate_shut = false;
  gate.reset();
}

WithoutFiles::WithoutFiles() {
  gate.lock();
  is_gate_shut = true;
  const auto are_all_closed = [] {
    const std::uint64_t ended = files_ended;
    return files_begun == ended;
  };
  constexpr timespec pause{.tv_nsec = 20'000};
  for (const trace::Nanoseconds began = now(); !are_all_closed() && now() - began < longest_wait;)
    sys(SYS_nanosleep, &pause, 0);
}

WithoutFiles::~WithoutFiles() {
  is_gate_shut = false;
  gate.unlock();
}

int File::write(const void* data, std::size_t size, std::uint64_t offset) const {
  if (descriptor_ < 0) return static_cast<int>(-descriptor_);
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (offset + size > limit.rlim_cur) return EFBIG;
  for (std::size_t done = 0; done < size;) {
    if (is_lost()) return EBADF;
    const long written =
        sys(SYS_pwrite64, descriptor_, static_cast<const char*>(data) + done, size - done, offset + done);
    if (written == -EINTR) continue;
    if (written <= 0) return written < 0 ? static_cast<int>(-written) : EIO;
    done += written;
  }
  return 0;
}

long File::map_new(std::uint64_t offset, std::size_t size, std::size_t kept) const {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  for (std::size_t done = kept; done < size; done += sizeof zeros) {
    if (const int error = write(zeros, std::min(sizeof zeros, size - done), offset + done)) return -error;
  }
  if (is_lost()) return -EBADF;
  const long address = sys(SYS_mmap, next_place(size), size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, offset);
  if (address < 0) return address;
  sys(SYS_madvise, address, size, MADV_DONTFORK);
  // One call in place of a fault for each page. A kernel that does not know it takes the faults.
  sys(SYS_madvise, address, size, populate_write);
  return address;
}

}  // namespace tallymem::record
