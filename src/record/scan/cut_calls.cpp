// The rest of a call runs in its place, so this file is compiled to leave the vector registers alone, and calls nothing
// of the C library.
#include "record/scan/cut_calls.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>

#include <utility>

#include "record/core/sys.h"

extern "C" {
[[gnu::visibility("hidden")]] void tallymem_finish_call();
}

// Its first instruction stands for the `syscall`. To make a call again, the kernel goes back to that, with the call's
// number in rax. If a handler of the program's runs first, it goes on after it, and the call ends as the signal would
// have ended it. rcx has where to return to, and r11 the count so far. Those and rax are all that a call may change.
asm(R"(
  .pushsection .text
  .globl tallymem_finish_call
  .hidden tallymem_finish_call
  .type tallymem_finish_call, @function
tallymem_finish_call:
  .cfi_startproc
  .cfi_def_cfa_offset 0
  .cfi_register %rip, %rcx
  .byte 0xeb, 1f - . - 1  # jmp 1f, in two bytes
  mov %r11, %rax
  notrack jmp *%rcx
1:
  xchg %rax, %r11
  lea -128(%rsp), %rsp
  .cfi_def_cfa_offset 128
  push %rcx
  .cfi_def_cfa_offset 136
  .cfi_offset %rip, -136
  push %rbp
  .cfi_def_cfa_offset 144
  .cfi_offset %rbp, -144
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  pushf
  .irp saved, r11, r9, r8, r10, rdx, rsi, rdi
  push %\saved
  .endr
  mov %rsp, %rdi
  mov %rax, %rsi
  and $-16, %rsp
  call tallymem_rest_of_call
  lea -64(%rbp), %rsp
  .irp saved, rdi, rsi, rdx, r10, r8, r9, r11
  pop %\saved
  .endr
  popf
  pop %rbp
  .cfi_def_cfa %rsp, 136
  .cfi_restore %rbp
  pop %rcx
  .cfi_def_cfa_offset 128
  .cfi_register %rip, %rcx
  lea 128(%rsp), %rsp
  .cfi_def_cfa_offset 0
  notrack jmp *%rcx
  .cfi_endproc
  .size tallymem_finish_call, . - tallymem_finish_call
  .popsection
)");

namespace tallymem::record::scan {
namespace {

/// The kernel's own result for a call that is to be made again unless a handler runs first.
constexpr long restart_unless_handled = -514;
constexpr std::uintptr_t syscall_bytes = 2;

/// As the code above pushes it.
struct SystemCall {
  std::uint64_t arguments[6];
  long number;
};

enum class Target : std::uint8_t { other, file, pipe_or_terminal, stream_socket, endless_device };

/// One that does not wait is `other`: its short counts are its own.
[[gnu::noinline]] Target target_of(std::uint64_t descriptor) {
  struct stat file;  // NOLINT(*-member-init): zeroing it may call the C library
  if (sys(SYS_fstat, descriptor, &file) != 0 || (sys(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) != 0)
    return Target::other;
  constexpr dev_t zero = 0x105, full = 0x107, urandom = 0x109;
  if (S_ISCHR(file.st_mode) && (file.st_rdev == zero || (file.st_rdev >= full && file.st_rdev <= urandom)))
    return Target::endless_device;
  if (S_ISFIFO(file.st_mode)) return Target::pipe_or_terminal;
  if (S_ISREG(file.st_mode)) return Target::file;
  if (S_ISCHR(file.st_mode))
    return sys(SYS_ioctl, descriptor, TCGETS, &file) == 0 ? Target::pipe_or_terminal : Target::other;
  int type = 0;
  socklen_t size = sizeof type;
  sys(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_STREAM ? Target::stream_socket : Target::other;
}

/// Gives how many bytes of the pieces have been moved, once `move` has had those after the first `done`.
template <class Move>
long move_rest(std::span<const iovec> pieces, long done, Move move) {
  long end = 0;
  for (const iovec& piece : pieces) {
    end += static_cast<long>(piece.iov_len);
    if (end <= done) continue;
    const long left = end - done;
    done += std::max(0L, move(static_cast<char*>(piece.iov_base) + piece.iov_len - left, left));
    // By an error, a time limit or a signal of the program's own.
    if (done != end) break;
  }
  return done;
}

// A call that has moved some bytes ends at any handled signal, and leaves an error for the next call. One that has
// moved none would be restarted, or use the error up. So the rest waits in `poll`, and is asked for once it can begin.

/// False after an error, a signal or the socket's time limit.
[[gnu::noinline]] bool await(std::uint64_t descriptor, short event) {
  timeval limit{};
  socklen_t size = sizeof limit;
  sys(SYS_getsockopt, descriptor, SOL_SOCKET, event == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
  timespec left{limit.tv_sec, limit.tv_usec * 1000};
  pollfd asked{static_cast<int>(descriptor), event};
  return sys(SYS_ppoll, &asked, 1, (left.tv_sec | left.tv_nsec) != 0 ? &left : nullptr) > 0 &&
         (asked.revents & POLLERR) == 0;
}

bool has_error(std::uint64_t descriptor) {
  pollfd asked{static_cast<int>(descriptor)};
  return sys(SYS_poll, &asked, 1, 0) != 0 && (asked.revents & POLLERR) != 0;
}

long rest_on_socket(long call, std::uint64_t descriptor, std::span<const iovec> pieces, long done, int flags) {
  return move_rest(pieces, done, [=](char* bytes, long count) {
    if (has_error(descriptor)) return 0L;
    // A socket takes bytes before it says that it would.
    const long result = sys(call, descriptor, bytes, count, flags | MSG_DONTWAIT), moved = std::max(0L, result);
    if (moved == count || (moved == 0 && result != -EAGAIN) ||
        !await(descriptor, call == SYS_sendto ? POLLOUT : POLLIN))
      return moved;
    return moved + std::max(0L, sys(call, descriptor, bytes + moved, count - moved, flags));
  });
}

long send_rest(std::uint64_t descriptor, std::span<const iovec> pieces, long done, int flags = 0) {
  const Target target = target_of(descriptor);
  // A socket raises no SIGPIPE for a call that has sent some.
  if (target == Target::stream_socket && (flags & ~(MSG_NOSIGNAL | MSG_MORE | MSG_EOR)) == 0)
    return rest_on_socket(SYS_sendto, descriptor, pieces, done, flags | MSG_NOSIGNAL);
  if (target != Target::pipe_or_terminal) return done;
  return move_rest(pieces, done, [=, is_full = true](char* bytes, long count) mutable {
    return !std::exchange(is_full, false) || await(descriptor, POLLOUT) ? sys(SYS_write, descriptor, bytes, count) : 0;
  });
}

/// How many bytes a read waits for.
struct Minimum {
  int bytes = 1;
  /// After which a terminal gives up on the next byte, or 0.
  int milliseconds = 0;
};

[[gnu::noinline]] Minimum minimum_of(std::uint64_t descriptor, Target target) {
  Minimum minimum;
  socklen_t size = sizeof minimum.bytes;
  if (target == Target::stream_socket) sys(SYS_getsockopt, descriptor, SOL_SOCKET, SO_RCVLOWAT, &minimum.bytes, &size);
  // The master of a pseudo-terminal shows the other end's settings.
  termios settings;  // NOLINT(*-member-init): as above
  if (target == Target::pipe_or_terminal && sys(SYS_ioctl, descriptor, TIOCGPTN, &size) != 0 &&
      sys(SYS_ioctl, descriptor, TCGETS, &settings) == 0 && settings.c_line == N_TTY &&
      (settings.c_lflag & ICANON) == 0)
    return {settings.c_cc[VMIN], 100 * settings.c_cc[VTIME]};
  return minimum;
}

/// Most reads are meant to give only what has come so far.
long receive_rest(std::uint64_t descriptor, std::span<const iovec> pieces, long done, int flags = 0) {
  const Target target = target_of(descriptor);
  if ((flags & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC | MSG_WAITALL)) != 0) return done;
  if (target == Target::stream_socket && (flags & MSG_WAITALL) != 0)
    return rest_on_socket(SYS_recvfrom, descriptor, pieces, done, flags);
  const Minimum minimum = minimum_of(descriptor, target);
  long lacking = target == Target::endless_device ? INT64_MAX : minimum.bytes - done;
  return move_rest(pieces, done, [&](char* bytes, long count) {
    pollfd asked{static_cast<int>(descriptor), POLLIN};
    if (lacking <= 0 || (minimum.milliseconds != 0 && sys(SYS_poll, &asked, 1, minimum.milliseconds) <= 0)) return 0L;
    return sys(SYS_read, descriptor, bytes, std::min(count, std::exchange(lacking, lacking - count)));
  });
}

/// For the calls that keep their own place in the files. Into a pipe they are meant to stop when it is full.
long copy_rest(const SystemCall& call, std::uint64_t to, int count_at, long done) {
  const Target target = target_of(to);
  if (target != Target::file && target != Target::stream_socket) return done;
  const auto argument = [&](int at) { return call.arguments[at] - (at == count_at ? done : 0); };
  // It must not wait for room, since the file may have ended.
  if (argument(count_at) == 0 || has_error(to)) return done;
  return done +
         std::max(0L, sys(call.number, argument(0), argument(1), argument(2), argument(3), argument(4), argument(5)));
}

enum class Transfer : std::uint8_t { none, write, read, send, receive, random, send_file, copy_file };
enum class Pieces : std::uint8_t { one, array, message };
struct Shape {
  Transfer transfer;
  Pieces pieces;
};

constexpr Shape shape_of(const SystemCall& call) {
  switch (call.number) {
    case SYS_write:
      return {Transfer::write};
    case SYS_writev:
      return {Transfer::write, Pieces::array};
    case SYS_pwritev2:
      return {call.arguments[5] == 0 ? Transfer::write : Transfer::none, Pieces::array};
    case SYS_read:
    case SYS_pread64:
      return {Transfer::read};
    case SYS_readv:
    case SYS_preadv:
      return {Transfer::read, Pieces::array};
    case SYS_preadv2:
      return {call.arguments[5] == 0 ? Transfer::read : Transfer::none, Pieces::array};
    case SYS_sendto:
      return {Transfer::send};
    case SYS_sendmsg:
      return {Transfer::send, Pieces::message};
    case SYS_recvfrom:
      return {Transfer::receive};
    case SYS_recvmsg:
      return {Transfer::receive, Pieces::message};
    case SYS_getrandom:
      return {Transfer::random};
    case SYS_sendfile:
      return {Transfer::send_file};
    case SYS_copy_file_range:
      return {Transfer::copy_file};
    default:
      return {};
  }
}

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used]] long tallymem_rest_of_call(const SystemCall& call, long done) {
  const auto& [first, second, third, fourth, fifth, sixth] = call.arguments;
  const auto [transfer, form] = shape_of(call);
  const iovec whole = transfer == Transfer::random ? iovec{reinterpret_cast<void*>(first), second}
                                                   : iovec{reinterpret_cast<void*>(second), third};
  const auto* message = form == Pieces::message ? reinterpret_cast<const msghdr*>(second) : nullptr;
  const std::span<const iovec> pieces =
      message != nullptr      ? std::span<const iovec>(message->msg_iov, message->msg_iovlen)
      : form == Pieces::array ? std::span(reinterpret_cast<const iovec*>(second), third)
                              : std::span(&whole, 1);
  const auto flags = static_cast<int>(message != nullptr ? third : fourth);
  switch (transfer) {
    case Transfer::write:
      return send_rest(first, pieces, done);
    case Transfer::send:
      return send_rest(first, pieces, done, flags);
    case Transfer::read:
      return receive_rest(first, pieces, done);
    case Transfer::receive:
      // The kernel has overwritten how much room there is for descriptors that may yet come.
      return message != nullptr && message->msg_control != nullptr ? done : receive_rest(first, pieces, done, flags);
    case Transfer::random:
      return move_rest(pieces, done,
                       [&](char* bytes, long count) { return sys(SYS_getrandom, bytes, count, call.arguments[2]); });
    case Transfer::send_file:
      return copy_rest(call, first, 3, done);
    case Transfer::copy_file:
      return copy_rest(call, third, 4, done);
    case Transfer::none:
      break;
  }
  return done;
}

bool resume_cut_call(user_regs_struct& registers, bool has_room) {
  const SystemCall call{{registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9},
                        static_cast<long>(registers.orig_rax)};
  const auto result = static_cast<long>(registers.rax);
  // The instruction has left in rcx where it returns to. A thread that is bound elsewhere has had this done, or is
  // about to make its call again, and has no result in rax.
  if (call.number < 0 || registers.rip != registers.rcx) return false;
  if (result > 0 && has_room && shape_of(call).transfer != Transfer::none) {
    registers.r11 = registers.rax;
    registers.rip = reinterpret_cast<std::uintptr_t>(&tallymem_finish_call) + syscall_bytes;
  } else if (result != -EINTR || call.number == SYS_close) {  // what a failed close has closed stays so
    return false;
  }
  registers.rax = restart_unless_handled;
  return true;
}

}  // namespace tallymem::record::scan
