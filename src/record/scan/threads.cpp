#include "record/scan/threads.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "record/route/loaded_module.h"
#include "record/route/module_index.h"
#include "record/scan/bare_file.h"
#include "record/scan/cut_calls.h"
#include "record/scan/waits.h"
#include "trace/proc_text.h"

namespace tallymem::record::scan {
namespace {

using State = Thread::State;

/// Each takes some 30 µs of the pause.
constexpr std::size_t most_stopped = 256;

/// A thread stops as soon as it has a processor.
constexpr trace::Nanoseconds longest_wait = 250'000'000, patience_at_exit = 5'000'000;

Text<64> folder_of(const Thread& thread, const Stop& stop) {
  return Text<64>() << "/proc/" << static_cast<std::uint64_t>(stop.process) << "/task/"
                    << static_cast<std::uint64_t>(thread.id);
}

/// A thread that runs may be in the kernel, where it is slow to stop and not every call can be resumed.
bool only_computes(const Text<64>& task) {
  char room[1024];
  const std::string_view counts = BareFile((Text<64>(task) << "/io").c_str()).read(room);
  if (trace::status_bytes(counts, "syscr:") + trace::status_bytes(counts, "syscw:") != 0) return false;
  // Sockets' own calls are not counted there.
  const trace::ProcessStat stat = trace::parse_stat(BareFile((Text<64>(task) << "/stat").c_str()).read(room));
  return stat.system_ticks <= stat.user_ticks / 4;
}

/// One that is busy in the kernel has until `patience` to come to a wait.
bool is_harmless_to_stop(Thread& thread, const Stop& stop, trace::Nanoseconds patience) {
  const Text<64> task = folder_of(thread, stop);
  constexpr timespec moment{.tv_nsec = 50'000};
  for (char room[512];; sys(SYS_nanosleep, &moment, 0)) {
    const std::string_view text = BareFile((Text<64>(task) << "/syscall").c_str()).read(room);
    if (text.size() <= 3) return false;
    if (text.starts_with("running")) {
      if (only_computes(task)) return true;
    } else {
      const Wait wait(text);
      std::ranges::copy(wait.arguments, thread.vectors);
      if (wait.outlasts(stop)) return true;
    }
    if (now() >= patience) return false;
  }
}

void begin_stop(Thread& thread, const Stop& stop, bool may_trace, trace::Nanoseconds patience) {
  Text<64> path = folder_of(thread, stop);
  char room[512];
  const bool is_harmless = is_harmless_to_stop(thread, stop, may_trace ? patience : 0);
  if (may_trace && is_harmless && sys(SYS_ptrace, PTRACE_SEIZE, thread.id, 0, 0) == 0) {
    sys(SYS_ptrace, PTRACE_INTERRUPT, thread.id, 0, 0);
    thread.state = State::stopping;
  } else if (!trace::parse_stat(BareFile((path << "/stat").c_str()).read(room)).is_unharmed()) {
    thread.state = State::gone;
  }
}

/// Whoever calls the C library has, and so has the recorder. Go makes its calls itself, on stacks that have none, and
/// expects short counts.
bool has_room_on_stack(std::uintptr_t code) {
  const auto module = find_module(code), own = find_module(reinterpret_cast<std::uintptr_t>(&resume_cut_call));
  return module && ((own && module->map == own->map) || LoadedModule(*module->map).function("write") != 0);
}

void read_registers(Thread& thread) {
  user_regs_struct& registers = thread.registers;
  if (sys(SYS_ptrace, PTRACE_GETREGS, thread.id, 0, &registers) != 0)
    return static_cast<void>(thread.state = State::gone);
  thread.state = State::stopped;
  // No call preserves these.
  iovec vectors{thread.vectors, sizeof thread.vectors};
  if (static_cast<long>(registers.orig_rax) < 0) sys(SYS_ptrace, PTRACE_GETREGSET, thread.id, NT_X86_XSTATE, &vectors);
  if (user_regs_struct resumed = registers; resume_cut_call(resumed, has_room_on_stack(registers.rip)))
    sys(SYS_ptrace, PTRACE_SETREGS, thread.id, 0, &resumed);
}

void await_stop(Thread& thread, trace::Nanoseconds deadline) {
  constexpr std::uint64_t child_signal = std::uint64_t{1} << (SIGCHLD - 1);
  constexpr timespec moment{.tv_nsec = 1'000'000};
  int status = 0;
  long found = 0;
  while ((found = sys(SYS_wait4, thread.id, &status, __WALL | WNOHANG, 0)) == 0 && now() < deadline)
    sys(SYS_rt_sigtimedwait, &child_signal, 0, &moment, sizeof child_signal);
  if (found == 0) return;
  if (found < 0 || !WIFSTOPPED(status)) return static_cast<void>(thread.state = State::gone);
  thread.signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  read_registers(thread);
}

}  // namespace

void stop_threads(Vector<Thread>& threads, const Stop& stop) {
  Text<32> tasks;
  tasks << "/proc/" << static_cast<std::uint64_t>(stop.process) << "/task";
  const trace::Nanoseconds deadline = now() + longest_wait, patience = stop.is_ending ? now() + patience_at_exit : 0;
  // One may have started another before it stopped.
  for (bool has_stopped_any = true; has_stopped_any;) {
    const std::size_t known = threads.size();
    BareFile(tasks.c_str()).for_each_number([&](int id) {
      if (std::ranges::count(threads.begin(), threads.begin() + known, id, &Thread::id) == 0 && threads.push_back({id}))
        begin_stop(threads[threads.size() - 1], stop, stop.may_trace && threads.size() <= most_stopped, patience);
    });
    has_stopped_any = false;
    for (Thread& thread : std::span(threads.begin() + known, threads.end())) {
      has_stopped_any |= thread.state == State::stopping;
      if (thread.state == State::stopping) await_stop(thread, deadline);
    }
  }
}

void resume_threads(const Vector<Thread>& threads, const Stop& stop) {
  for (Thread& thread : threads) {
    if (thread.state == State::stopping) await_stop(thread, 0);
    if (thread.state == State::stopped) sys(SYS_ptrace, PTRACE_DETACH, thread.id, 0, thread.signal);
  }
  // The exit's census is taken only if those that were parked are so again.
  const trace::Nanoseconds deadline = now() + longest_wait / 8;
  constexpr timespec moment{.tv_nsec = 50'000};
  for (const Thread& thread : threads) {
    if (!stop.is_ending || thread.state != State::stopped || thread.registers.orig_rax != SYS_futex) continue;
    char room[1024];
    const Text<64> path = folder_of(thread, stop) << "/stat";
    for (trace::ProcessStat stat; stat = trace::parse_stat(BareFile(path.c_str()).read(room)),
                                  stat.is_unharmed() && !stat.asleep && now() < deadline;)
      sys(SYS_nanosleep, &moment, 0);
  }
}

}  // namespace tallymem::record::scan
