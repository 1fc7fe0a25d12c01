// The rest of a call runs in its place, on whatever stack the thread has, be it a goroutine's. So the frames here are
// small, and this file is compiled to leave the vector registers alone.
#include "record/scan/cut_calls.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "record/core/sys.h"

extern "C" {
[[gnu::visibility("hidden")]] void tallymem_finish_call();
}

// Entered as from the `syscall` instruction, with where that returns to in rcx and the call's number in r11. Those two
// and rax are all that a call may change.
asm(R"(
  .pushsection .text
  .globl tallymem_finish_call
  .hidden tallymem_finish_call
  .type tallymem_finish_call, @function
tallymem_finish_call:
  .cfi_startproc
  .cfi_def_cfa_offset 0
  .cfi_register %rip, %rcx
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
  if (S_ISCHR(file.st_mode) || S_ISFIFO(file.st_mode)) return Target::pipe_or_terminal;
  if (S_ISREG(file.st_mode)) return Target::file;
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
    // By an error, which the next call meets too, or by a signal of the program's own.
    if (done != end) break;
  }
  return done;
}

long send_rest(std::uint64_t descriptor, std::span<const iovec> pieces, long done, int flags = 0) {
  const Target target = target_of(descriptor);
  if (target == Target::other || target == Target::file || (flags & ~(MSG_NOSIGNAL | MSG_MORE)) != 0) return done;
  return move_rest(pieces, done, [=](char* bytes, long count) {
    // A socket raises no SIGPIPE for a call that has sent some.
    return sys(target == Target::stream_socket ? SYS_sendto : SYS_write, descriptor, bytes, count,
               flags | MSG_NOSIGNAL);
  });
}

/// Most reads are meant to give only what has come so far.
long receive_rest(std::uint64_t descriptor, std::span<const iovec> pieces, long done, int flags = 0) {
  const bool wants_all = (flags & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)) == MSG_WAITALL;
  if (target_of(descriptor) != (wants_all ? Target::stream_socket : Target::endless_device)) return done;
  return move_rest(pieces, done, [=](char* bytes, long count) {
    return sys(wants_all ? SYS_recvfrom : SYS_read, descriptor, bytes, count, flags);
  });
}

/// For the calls that keep their own place in the files. Into a pipe they are meant to stop when it is full.
long copy_rest(const SystemCall& call, std::uint64_t to, int count_at, long done) {
  const Target target = target_of(to);
  if (target != Target::file && target != Target::stream_socket) return done;
  const auto argument = [&](int at) { return call.arguments[at] - (at == count_at ? done : 0); };
  if (argument(count_at) == 0) return done;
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
    case SYS_preadv2:
      return {Transfer::read, Pieces::array};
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

bool resume_cut_call(user_regs_struct& registers) {
  const SystemCall call{{registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9},
                        static_cast<long>(registers.orig_rax)};
  const auto result = static_cast<long>(registers.rax);
  // What a failed close has closed stays so.
  if (result == -EINTR && call.number >= 0 && call.number != SYS_close && call.number != SYS_rt_sigreturn) {
    registers.rax = restart_unless_handled;
    return true;
  }
  if (result <= 0 || shape_of(call).transfer == Transfer::none) return false;
  registers.rcx = registers.rip;
  registers.r11 = registers.orig_rax;
  registers.rip = reinterpret_cast<std::uintptr_t>(&tallymem_finish_call);
  return true;
}

}  // namespace tallymem::record::scan
