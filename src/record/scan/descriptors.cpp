#include "record/scan/descriptors.h"

#include <poll.h>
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

/// The high ones are all in it if any is.
class DescriptorSet {
 public:
  void add(int first, int last) {
    for_each_bit(first, last, [](auto& word, std::uint64_t bit) { word |= bit; });
  }
  [[nodiscard]] bool has_any(int first, int last) {
    bool has = false;
    for_each_bit(first, last, [&](const auto& word, std::uint64_t bit) { has |= (word & bit) != 0; });
    return has;
  }
  void clear() {
    for (auto& word : words_) word = 0;
  }

 private:
  static constexpr int high = 4095;

  template <class Visit>
  void for_each_bit(int first, int last, Visit visit) {
    for (int at = std::clamp(first, 0, high); at <= std::min(last, high); ++at)
      visit(words_[at / 64], std::uint64_t{1} << at % 64);
  }

  std::atomic<std::uint64_t> words_[high / 64 + 1];
};

constinit DescriptorSet closed{}, still_lent{};

/// The inodes of the files on which a descriptor has a lock of its own, as from `flock`.
constinit Vector<std::uint64_t> locked_files;
constinit Vector<int> epolls;

/// Has its end once the child has closed them.
int closing_pipe;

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

/// False if a fork would wait for one of the program's threads.
bool read_and_close(const BareFile& folder, int descriptor, Snapshot& snapshot) {
  char room[32];
  const std::string_view target =
      read_link(folder.descriptor(), (Text<16>() << static_cast<std::uint64_t>(descriptor)).c_str(), room);
  if (target == epoll_target && epolls.push_back(descriptor)) {
    still_lent.add(descriptor, descriptor);
    return true;
  }
  if (target == epoll_target || target == "anon_inode:[io_uring]") snapshot.doubt = trace::Hindrance::kernel_queues;
  if (target.starts_with('/')) {
    details_of(descriptor).for_each_line([](std::string_view line) {
      if (!line.starts_with("lock:") || line.find("POSIX") != std::string_view::npos) return;
      line.remove_prefix(line.rfind(':') + 1);
      static_cast<void>(locked_files.push_back(trace::leading_number(line)));
    });
  }
  sys(SYS_close, descriptor);
  return target != "anon_inode:[userfaultfd]";
}

}  // namespace

bool serves_files(int end) {
  // The kernel's O_LARGEFILE, which it gives to whatever is opened by a path.
  constexpr long has_path = 0100000;
  for (int descriptor = 0; descriptor < end; ++descriptor) {
    if (const long flags = sys(SYS_fcntl, descriptor, F_GETFL); flags < 0 || (flags & has_path) == 0) continue;
    const Text<32> path = Text<32>() << "/proc/self/fd/" << static_cast<std::uint64_t>(descriptor);
    if (char room[16]; read_link(AT_FDCWD, path.c_str(), room) == "/dev/fuse") return true;
  }
  return false;
}

void lend_descriptors() {
  end_of_loan = now() + longest_loan;
  first_lent = 0;
}

void end_loan_of_descriptors() {
  first_lent = INT64_MAX;
  still_lent.clear();
}

void await_descriptors(int first, int last) {
  constexpr timespec moment{.tv_nsec = 20'000};
  while ((last >= first_lent || still_lent.has_any(first, last)) && now() < end_of_loan && is_own_process())
    sys(SYS_nanosleep, &moment, 0);
}

void note_closing(int first, int last) {
  if (!is_present(&__libc_single_threaded) || __libc_single_threaded == 0) closed.add(first, last);
}

bool was_closed_among_threads(int descriptor) { return closed.has_any(descriptor, descriptor); }

bool read_and_close_descriptors(Snapshot& snapshot) {
  // The program may have used up its descriptors, and this one is the helper's own copy.
  if (!BareFile("/").is_open()) sys(SYS_close, STDERR_FILENO);
  const BareFile folder("/proc/self/fd");
  bool may_fork = folder.is_open();
  // Each is closed once it is read, which leaves a free one for the next.
  folder.for_each_number([&](int descriptor) {
    if (descriptor == folder.descriptor()) return;
    may_fork &= read_and_close(folder, descriptor, snapshot);
    first_lent = descriptor + 1;
  });
  if (folder.is_open()) first_lent = INT64_MAX;
  return may_fork;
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
  if (epolls.size() != 0) sys(SYS_pipe, ends);
  const long child = sys(SYS_clone, flags, 0, 0, 0, 0);
  if (child == 0 && reads_again) read_kernels_words(snapshot);
  for (const int epoll : epolls) sys(SYS_close, epoll);
  sys(SYS_close, ends[1]);
  if (child == 0) sys(SYS_close, ends[0]);
  closing_pipe = ends[0];
  return child;
}

void await_childs_closing(bool is_ending) {
  // Someone may have stopped it. But the program's end would empty the epolls under it.
  constexpr long milliseconds = longest_loan / 1'000'000, at_the_end = 8 * milliseconds;
  pollfd asked{closing_pipe, POLLIN};
  if (closing_pipe >= 0) sys(SYS_poll, &asked, 1, is_ending ? at_the_end : milliseconds);
  still_lent.clear();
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
