#include "record/scan/descriptors.h"

#include <unistd.h>

#include "record/core/image.h"
#include "record/route/module_index.h"
#include "record/scan/backend.h"
#include "record/scan/bare_file.h"
#include "record/scan/inventory.h"
#include "trace/proc_text.h"

// From glibc 2.32 on.
extern "C" char __libc_single_threaded;  // NOLINT(*-reserved-*, readability-*)

namespace tallymem::record::scan {
namespace {

/// The helper has closed its copies of the descriptors below this, and is waited for until then. A file system may be
/// slow to close.
constinit std::atomic<long> first_lent{INT64_MAX};
std::atomic<trace::Nanoseconds> end_of_loan;
constexpr trace::Nanoseconds longest_loan = 250'000'000;

/// A bit for each of the lowest descriptors. Any other may have been closed.
constexpr int most_followed = 4096;
std::atomic<std::uint64_t> closed[most_followed / 64];

/// The inodes of the files on which a descriptor has a lock of its own, as from `flock`.
constinit Vector<std::uint64_t> locked_files;
constinit Vector<int> epolls;

/// Has its end once the child has read them.
int reading_pipe;

void add_word_after(std::string_view label, std::string_view line, Snapshot& snapshot) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return;
  line.remove_prefix(at + label.size());
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  std::uint64_t word = 0;
  std::from_chars(line.begin(), line.end(), word, 16);
  if (!snapshot.kernels_words.push_back(word)) snapshot.doubt = trace::Hindrance::kernel_queues;
}

BareFile details_of(int descriptor) {
  return BareFile((Text<40>() << "/proc/self/fdinfo/" << static_cast<std::uint64_t>(descriptor)).c_str());
}

void read_and_close(const BareFile& folder, int descriptor, Snapshot& snapshot) {
  char room[32];
  const std::string_view target =
      read_link(folder.descriptor(), (Text<16>() << static_cast<std::uint64_t>(descriptor)).c_str(), room);
  if (target == epoll_target && epolls.push_back(descriptor)) return;
  if (target == epoll_target || target == "anon_inode:[io_uring]") snapshot.doubt = trace::Hindrance::kernel_queues;
  if (target.starts_with('/')) {
    details_of(descriptor).for_each_line([](std::string_view line) {
      if (!line.starts_with("lock:") || line.find("POSIX") != std::string_view::npos) return;
      line.remove_prefix(line.rfind(':') + 1);
      static_cast<void>(locked_files.push_back(trace::leading_number(line)));
    });
  }
  sys(SYS_close, descriptor);
}

}  // namespace

bool serves_the_kernel() {
  // Not on the stack, which may be small.
  alignas(dirent64) static char room[4096];
  const File folder("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  bool serves = false;
  for (std::span<const char> entries; !(entries = folder.entries(room)).empty();) {
    for_each_number_in(entries, [&](int descriptor) {
      char link[32];
      const std::string_view target =
          read_link(AT_FDCWD, (Text<32>() << "/proc/self/fd/" << static_cast<std::uint64_t>(descriptor)).c_str(), link);
      serves |= target == "/dev/fuse" || target == "anon_inode:[userfaultfd]";
    });
  }
  return serves;
}

void lend_descriptors() {
  end_of_loan = now() + longest_loan;
  first_lent = 0;
}

void end_loan_of_descriptors() { first_lent = INT64_MAX; }

void await_descriptor(int descriptor) {
  constexpr timespec moment{.tv_nsec = 20'000};
  while (descriptor >= first_lent && now() < end_of_loan && is_own_process()) sys(SYS_nanosleep, &moment, 0);
}

void note_closing(int first, int last) {
  if (is_present(&__libc_single_threaded) && __libc_single_threaded != 0) return;
  for (int descriptor = std::max(first, 0); descriptor <= std::min(last, most_followed - 1); ++descriptor) {
    if (!was_closed_among_threads(descriptor)) closed[descriptor / 64] |= std::uint64_t{1} << descriptor % 64;
  }
}

bool was_closed_among_threads(int descriptor) {
  return descriptor >= most_followed || (descriptor >= 0 && (closed[descriptor / 64] >> descriptor % 64 & 1) != 0);
}

bool read_and_close_descriptors(Snapshot& snapshot) {
  // The program may have used up its descriptors, and this one is the helper's own copy.
  if (!BareFile("/").is_open()) sys(SYS_close, STDERR_FILENO);
  const BareFile folder("/proc/self/fd");
  // Each is closed once it is read, which leaves a free one for the next.
  folder.for_each_number([&](int descriptor) {
    if (descriptor == folder.descriptor()) return;
    read_and_close(folder, descriptor, snapshot);
    first_lent = descriptor + 1;
  });
  if (folder.is_open()) end_loan_of_descriptors();
  return folder.is_open();
}

void read_kernels_words(Snapshot& snapshot) {
  for (const int epoll : epolls)
    details_of(epoll).for_each_line([&](std::string_view line) { add_word_after(" data:", line, snapshot); });
  Text<40> timers;
  timers << "/proc/" << static_cast<std::uint64_t>(snapshot.header->pid) << "/timers";
  BareFile(timers.c_str()).for_each_line([&](std::string_view line) {
    if (line.starts_with("signal:")) add_word_after("/", line, snapshot);
  });
}

long fork_without_descriptors(Snapshot& snapshot, long flags) {
  int ends[2] = {-1, -1};
  const bool reads_again = epolls.size() != 0 && std::ranges::any_of(snapshot.threads, &Thread::is_unseen);
  if (reads_again) sys(SYS_pipe, ends);
  const long child = sys(SYS_clone, flags, 0, 0, 0, 0);
  if (child == 0 && reads_again) read_kernels_words(snapshot);
  for (const int epoll : epolls) sys(SYS_close, epoll);
  sys(SYS_close, ends[1]);
  if (child == 0) sys(SYS_close, ends[0]);
  reading_pipe = ends[0];
  return child;
}

void await_childs_reading() {
  char none = 0;
  sys(SYS_read, reading_pipe, &none, 1);
}

void advise_locked_files(Snapshot& snapshot, int advice) {
  if (locked_files.size() == 0) return;
  BareFile("/proc/self/maps").for_each_line([&](std::string_view line) {
    Span span{};
    const char* access =
        std::from_chars(std::from_chars(line.begin(), line.end(), span.start, 16).ptr + 1, line.end(), span.end, 16)
            .ptr +
        1;
    line.remove_prefix(line.find(' ', line.find(':')));
    bool is_left_out = find_module(span.start).has_value();
    mappings::hidden().for_each([&](const Range& range) { is_left_out |= span.has(range.start); });
    if (is_left_out || std::ranges::count(locked_files, trace::leading_number(line)) == 0) return;
    sys(SYS_madvise, span.start, span.end - span.start, advice);
    if (access[1] == 'w') snapshot.doubt = trace::Hindrance::hidden_pages;
  });
}

void drop_descriptors(Snapshot& snapshot) {
  snapshot.kernels_words.give_back();
  locked_files.give_back();
  epolls.give_back();
}

}  // namespace tallymem::record::scan
