#include "record/scan/unforked.h"

#include <unistd.h>

#include <utility>

#include "record/core/image.h"
#include "record/route/module_index.h"
#include "record/scan/backend.h"
#include "record/scan/bare_file.h"
#include "record/scan/inventory.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

/// The pages that devices use are mostly data. A table of pointers shows itself at its beginning.
constexpr std::size_t all_excerpts = 4 << 20, longest_excerpt = 1 << 20, shortest_excerpt = 256;

char* copies;

/// The helper has closed its copies of the descriptors below this, and is waited for until then. A file system that is
/// slow to close may be one that the program itself serves.
constinit std::atomic<int> first_lent{INT32_MAX};
std::atomic<trace::Nanoseconds> end_of_loan;
constexpr trace::Nanoseconds longest_loan = 250'000'000;

/// The inodes of the files on which a descriptor has a lock of its own, as from `flock`.
constinit Vector<std::uint64_t> locked_files;

void add_word_after(std::string_view label, std::string_view line, Snapshot& snapshot) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return;
  line.remove_prefix(at + label.size());
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  std::uint64_t word = 0;
  std::from_chars(line.begin(), line.end(), word, 16);
  if (!snapshot.kernels_words.push_back(word)) snapshot.doubt = trace::Hindrance::kernel_queues;
}

/// False if a fork would wait for one of the program's threads.
bool read_descriptor(const BareFile& folder, int descriptor, Snapshot& snapshot) {
  Text<40> name;
  name << static_cast<std::uint64_t>(descriptor);
  char room[32];
  const std::string_view target(
      room, std::max(0L, sys(SYS_readlinkat, folder.descriptor(), name.c_str(), room, sizeof room)));
  if (target == "anon_inode:[io_uring]") snapshot.doubt = trace::Hindrance::kernel_queues;
  if (target != "anon_inode:[eventpoll]" && !target.starts_with('/')) return target != "anon_inode:[userfaultfd]";
  BareFile((Text<40>() << "/proc/self/fdinfo/" << name.view()).c_str()).for_each_line([&](std::string_view line) {
    add_word_after(" data:", line, snapshot);
    if (!line.starts_with("lock:") || line.find("POSIX") != std::string_view::npos) return;
    line.remove_prefix(line.rfind(':') + 1);
    static_cast<void>(locked_files.push_back(trace::leading_number(line)));
  });
  return true;
}

template <class Visit>
void for_each_unforked(Visit visit) {
  mappings::hidden().for_each(visit);
  devices::all().for_each([&](const Range& range) {
    if (range.is_pinned) visit(range);
  });
}

}  // namespace

void lend_descriptors() {
  end_of_loan = now() + longest_loan;
  first_lent = 0;
}

void end_loan_of_descriptors() { first_lent = INT32_MAX; }

void await_descriptor(int descriptor) {
  constexpr timespec moment{.tv_nsec = 20'000};
  while (descriptor >= first_lent && now() < end_of_loan && is_own_process()) sys(SYS_nanosleep, &moment, 0);
}

bool read_and_close_descriptors(Snapshot& snapshot) {
  bool may_fork = true;
  // The program may have used up its descriptors, and this one is the helper's own copy.
  if (!BareFile("/").is_open()) sys(SYS_close, STDERR_FILENO);
  {
    const BareFile folder("/proc/self/fd");
    // Each is closed once it is read, which leaves a free one for the next.
    folder.for_each_number([&](int descriptor) {
      if (descriptor == folder.descriptor()) return;
      may_fork &= read_descriptor(folder, descriptor, snapshot);
      sys(SYS_close, descriptor);
      first_lent = descriptor + 1;
    });
  }
  end_loan_of_descriptors();
  Text<40> timers;
  timers << "/proc/" << static_cast<std::uint64_t>(snapshot.header->pid) << "/timers";
  BareFile(timers.c_str()).for_each_line([&](std::string_view line) {
    if (line.starts_with("signal:")) add_word_after("/", line, snapshot);
  });
  return may_fork;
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

void copy_excerpts(Snapshot& snapshot) {
  std::size_t count = 0;
  for_each_unforked([&](const Range& /*range*/) { ++count; });
  if (count == 0) return;
  const std::size_t each = std::min(all_excerpts / count / 8 * 8, longest_excerpt);
  copies = each >= shortest_excerpt ? map_array<char>(all_excerpts) : nullptr;
  // Through the kernel, which never waits for a device, and since a thread that runs on may unmap them.
  const BareFile memory("/proc/self/mem");
  bool is_whole = copies != nullptr && memory.is_open();
  std::size_t used = 0;
  for_each_unforked([&](const Range& range) {
    if (!is_whole || used + each > all_excerpts) return;
    const std::string_view got = memory.read({copies + used, std::min(range.bytes, each)}, range.start);
    used += (got.size() + 7) / 8 * 8;
    is_whole = snapshot.excerpts.push_back(
        {range.start, range.bytes, {reinterpret_cast<const std::uint64_t*>(got.data()), got.size() / 8}});
  });
  if (!is_whole) snapshot.doubt = trace::Hindrance::hidden_pages;
}

void drop_unforked(Snapshot& snapshot) {
  snapshot.kernels_words.give_back();
  snapshot.excerpts.give_back();
  locked_files.give_back();
  if (copies != nullptr) sys(SYS_munmap, std::exchange(copies, nullptr), all_excerpts);
}

}  // namespace tallymem::record::scan
