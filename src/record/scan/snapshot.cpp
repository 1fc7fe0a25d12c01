// The asking thread starts a helper that shares the process's memory. That stops the other threads, forks the snapshot,
// lets them go on and ends. So the snapshot is no child of the program's, and the helper is one that sends no signal
// and that `wait` does not see.
#include "record/scan/snapshot.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <utility>

#include "record/scan/backend.h"
#include "record/scan/descriptors.h"
#include "record/scan/inventory.h"
#include "record/scan/unforked.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

using trace::Hindrance;

constexpr std::size_t stack_bytes = 256 << 10;

/// A fork copies pinned pages at once.
constexpr std::uint64_t most_pinned = 8 << 20;

/// The exit waits for the scan of so little, which then leaves no orphan for a container's first process to ignore.
constexpr std::uint64_t most_awaited = 8 << 20;

/// The scan's own tables, and the kernel's for the snapshot.
constexpr std::uint64_t tables_of(std::uint64_t bytes) { return (2 << 20) + bytes / 32; }

struct Order {
  Stop stop;
  std::uint64_t anonymous_bytes;
  /// The program would inherit an orphan.
  bool is_reaper;
  /// Set once the helper may trace.
  std::atomic<int> may_begin;
  Hindrance result;
  int scanner;
};

// One thread at a time takes a snapshot.
constinit Snapshot snapshot{};
constinit Order order{};
char* stack;
char text[4096];
std::atomic<long> programs_tracer;
/// The scanners that are yet to be reaped, where the program would inherit them.
int own_children[16];
/// Not on the stack, which may be small.
constinit Thread no_thread{};

/// Before Linux 5.12, a fork makes a device go on writing to pages that the process no longer has.
bool copies_pinned_pages() {
  static utsname system;
  sys(SYS_uname, &system);
  std::string_view release = system.release;
  const std::uint64_t major = trace::leading_number(release);
  release.remove_prefix(release.find('.') + 1);
  return std::pair(major, trace::leading_number(release)) >= std::pair(5UL, 12UL);
}

/// After `unshare`, the first child is the first process of a new namespace, which ends when that does.
bool are_children_elsewhere() {
  constexpr const char* path = "/proc/self/ns/pid_for_children";
  struct stat file{};
  return sys(SYS_lstat, path, &file) == 0 &&
         (sys(SYS_stat, path, &file) != 0 || file.st_ino != image.header->pid_namespace);
}

bool has_room() {
  Headroom& headroom = snapshot.headroom;
  headroom.find_limits();
  // A scheduler that adds up resident sizes counts the snapshot's pages twice.
  const std::uint64_t alarm = snapshot.header->resident_alarm;
  return (alarm == 0 || headroom.has_cgroup_limit() || 2 * order.anonymous_bytes < alarm) &&
         headroom.bytes() > static_cast<std::int64_t>(tables_of(order.anonymous_bytes));
}

/// The program's handlers are not for this process, and nor is a core file.
void set_own_actions() {
  struct {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(int);
    unsigned long mask;
  } action{};
  sys(SYS_rt_sigaction, SIGCHLD, &action, 0, sizeof action.mask);
  constexpr unsigned long has_restorer = 0x04000000;
  action.handler = action.restorer = [](int) { sys(SYS_exit, 1); };
  action.flags = has_restorer;
  std::uint64_t fatal = 0;
  for (const int signal : {SIGSEGV, SIGBUS, SIGSYS, SIGALRM}) {
    sys(SYS_rt_sigaction, signal, &action, 0, sizeof action.mask);
    fatal |= std::uint64_t{1} << (signal - 1);
  }
  restore_signals(~fatal);
}

Hindrance fork_snapshot() {
  set_own_actions();
  sys(SYS_prctl, PR_SET_NAME, trace::scanner_name);
  // A socket that the program closes unseen may linger here. And a thread that calls exec meanwhile ends the asking
  // one. It waits for those that have stopped, and the next to be seized waits for it.
  sys(SYS_alarm, 2);
  if (!read_and_close_descriptors(snapshot)) return Hindrance::no_snapshot;
  if (!has_room()) return Hindrance::no_memory;

  sys(SYS_alarm, 2);
  while (order.may_begin == 0) sys(SYS_futex, &order.may_begin, FUTEX_WAIT_PRIVATE, 0, 0);
  stop_threads(snapshot.threads, order.stop);
  read_kernels_words(snapshot);
  copy_excerpts(snapshot);
  sys(SYS_alarm, 0);
  snapshot.time = now();
  advise_locked_files(snapshot, MADV_DONTFORK);
  sys(SYS_madvise, snapshot.header, trace::page_bytes, MADV_DOFORK);
  const long scanner = fork_without_descriptors(snapshot, order.is_reaper ? CLONE_PARENT : SIGCHLD);
  if (scanner == 0) scan_snapshot(snapshot);
  sys(SYS_madvise, snapshot.header, trace::page_bytes, MADV_DONTFORK);
  advise_locked_files(snapshot, MADV_DOFORK);
  if (scanner > 0) {
    snapshot.header->scanner = order.scanner = static_cast<int>(scanner);
    std::atomic_ref(snapshot.header->scans_begun).store(snapshot.number);
  }
  resume_threads(snapshot.threads, order.stop);
  if (scanner < 0) return scanner == -ENOMEM ? Hindrance::no_memory : Hindrance::no_snapshot;
  await_childs_closing(order.stop.is_ending);
  if (order.stop.is_ending && order.anonymous_bytes <= most_awaited) {
    // Someone may have stopped it, or the one whose turn comes first. The alarm ends this helper.
    order.result = Hindrance::unfinished;
    sys(SYS_alarm, 2);
    sys(SYS_wait4, scanner, 0, 0, 0);
  }
  return Hindrance::unfinished;
}

[[noreturn]] void help() {
  order.result = fork_snapshot();
  for (;;) sys(SYS_exit, 0);
}

/// Gives its id, or a negated errno.
long start_helper() {
  long result = SYS_clone;
  register void (*work)() asm("r9") = help;
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "call *%%r9\n"
      "1:"
      : "+a"(result)
      : "D"(long{CLONE_VM | CLONE_UNTRACED}), "S"(stack + stack_bytes), "r"(work)
      : "rcx", "r11", "memory");
  return result;
}

/// Where Yama lets a process trace only its descendants, the helper needs leave.
void run_helper() {
  const long helper = start_helper();
  if (helper < 0) return;
  const bool needs_leave = order.stop.may_trace && programs_tracer != -1;
  if (needs_leave) sys(SYS_prctl, PR_SET_PTRACER, helper);
  order.may_begin = 1;
  sys(SYS_futex, &order.may_begin, FUTEX_WAKE_PRIVATE, 1);
  while (sys(SYS_wait4, helper, 0, __WCLONE, 0) == -EINTR) {
  }
  if (needs_leave && programs_tracer != 0) sys(SYS_prctl, PR_SET_PTRACER, programs_tracer.load());
}

/// Not inline: it puts the caller's registers on the stack, which is a root from here up.
[[gnu::noinline]] void hold_still_for_helper() {
  __builtin_unwind_init();
  Thread& own = snapshot.threads[0];
  own.id = static_cast<int>(sys(SYS_gettid));
  own.state = Thread::State::asking;
  user_regs_struct& registers = own.registers;
  asm volatile("lea 0(%%rip), %%rax; mov %%rax, %0; mov %%rsp, %1; mov %%rbp, %2; mov %%fs:0, %%rax; mov %%rax, %3"
               : "=m"(registers.rip), "=m"(registers.rsp), "=m"(registers.rbp), "=m"(registers.fs_base)
               :
               : "rax");
  sys(SYS_sigaltstack, 0, own.vectors);
  run_helper();
  asm volatile("" : : : "memory");
}

Hindrance try_snapshot(trace::ScanOccasion occasion, std::uint64_t anonymous_bytes) {
  const std::string_view status = File("/proc/self/status", O_RDONLY).read(text);
  const auto number = [status](std::string_view label) { return trace::status_bytes(status, label) >> 10; };
  const std::uint64_t pinned = trace::status_bytes(status, "VmPin:") + devices::registered_bytes();
  // /proc must know the threads by the ids that ptrace does.
  if (number("\nPid:") != static_cast<std::uint64_t>(image.header->pid) || are_children_elsewhere())
    return Hindrance::no_snapshot;
  if (trace::filters_in(status) > filters_of_run || serves_files(static_cast<int>(number("FDSize:"))))
    return Hindrance::no_snapshot;
  if (pinned > most_pinned + anonymous_bytes / 64 || (pinned != 0 && !copies_pinned_pages()))
    return Hindrance::pinned_pages;
  if (stack == nullptr) stack = map_array<char>(stack_bytes);
  if (stack == nullptr || !snapshot.threads.push_back(no_thread)) return Hindrance::no_memory;

  int is_subreaper = 0;
  sys(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
  // A filter may kill for a call that it does not expect.
  const bool is_filtered = number("Seccomp:") != 0 && number("NoNewPrivs:") != 0;
  order.stop = {image.header->pid, !is_filtered, trace::is_at_exit(occasion)};
  order.anonymous_bytes = anonymous_bytes;
  order.is_reaper = is_subreaper != 0 || image.header->pid == 1;
  order.may_begin = order.scanner = 0;
  order.result = Hindrance::no_snapshot;
  snapshot.occasion = occasion;
  snapshot.header = image.header;
  snapshot.number = image.header->scans_begun + 1;
  snapshot.earlier_scanner = image.header->scanner;
  snapshot.doubt = Hindrance::none;
  lend_descriptors();
  hold_still_for_helper();
  end_loan_of_descriptors();
  int last = order.is_reaper ? order.scanner : 0;
  for (int& child : own_children) {
    if (child == 0 || sys(SYS_wait4, child, 0, __WCLONE | WNOHANG, 0) != 0) child = std::exchange(last, 0);
  }
  return order.result;
}

}  // namespace

trace::Nanoseconds take_snapshot(Lane& lane, trace::ScanOccasion occasion, std::uint64_t anonymous_bytes) {
  const WithoutSignals quiet;
  const trace::Nanoseconds began = now();
  const Hindrance hindrance = try_snapshot(occasion, anonymous_bytes);
  snapshot.threads.give_back();
  drop_descriptors(snapshot);
  drop_unforked(snapshot);
  const trace::Nanoseconds took = now() - began;
  // With the time at which it began, so that it comes before the scan's own record.
  lane.writer.write(trace::Scan{
      .head = {.time = began}, .took = took, .occasion = occasion, .hindrance = hindrance, .is_request = 1});
  return took;
}

bool has_snapshot() {
  Text<32> path;
  path << "/proc/" << static_cast<std::uint64_t>(image.header->scanner) << "/stat";
  char room[512];
  return image.header->scanner != 0 && trace::holds_snapshot(File(path.c_str(), O_RDONLY).read(room));
}

void on_tracer_named(long tracer) { programs_tracer = tracer; }

void forget_parent_snapshots() {
  end_loan_of_descriptors();
  snapshot = {};
  programs_tracer = 0;
  std::ranges::fill(own_children, 0);
}

}  // namespace tallymem::record::scan
