// Each call is made in a child, which is stopped in the middle of it.
#include "record/scan/cut_calls.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace tallymem::record::scan {
namespace {

using Transferred = std::vector<std::uint32_t>;
constexpr long transfer_bytes = 4 << 20;

/// What the child does with its end and the bytes. Gives the call's result.
using Transfer = std::function<long(int, char*)>;

/// As if a stop had come just as the call was returning with `done`.
template <class... Arguments>
long resumed(long done, long number, Arguments... arguments) {
  const std::array<unsigned long, 6> words{(unsigned long)arguments...};
  user_regs_struct registers{.r10 = words[3], .rdx = words[2], .rsi = words[1], .rdi = words[0]};
  registers.rax = done;
  registers.orig_rax = number;
  if (!resume_cut_call(registers)) return done;
  // As the kernel makes a call again.
  registers.rip -= 2;
  asm volatile(
      "mov 56(%1), %%r10; mov 48(%1), %%r11; xor %%r8d, %%r8d; xor %%r9d, %%r9d\n"
      "lea 1f(%%rip), %%rcx; jmp *128(%1); 1:"
      : "+a"(number)
      : "b"(&registers), "D"(registers.rdi), "S"(registers.rsi), "d"(registers.rdx)
      : "rcx", "r8", "r9", "r10", "r11", "memory");
  return number;
}

class CutCall : public testing::Test {
 protected:
  CutCall() { std::iota(numbers.begin(), numbers.end(), 1); }
  ~CutCall() override {
    close(ends_[0]);
    munmap(result_, sizeof *result_);
  }

  void use_pipe() { ASSERT_EQ(pipe(ends_.data()), 0); }
  void use_sockets(int type = SOCK_STREAM) { ASSERT_EQ(socketpair(AF_UNIX, type, 0, ends_.data()), 0); }
  void use_terminal() {
    termios settings{};
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 10;
    ASSERT_EQ(openpty(ends_.data(), &ends_[1], nullptr, &settings, nullptr), 0);
  }
  [[nodiscard]] int own_end() const { return ends_[0]; }

  /// With bytes unread, which is an error at the other end.
  void hang_up() { close(std::exchange(ends_[0], -1)); }

  void start(const Transfer& transfer) {
    child_ = fork();
    if (child_ == 0) {
      close(ends_[0]);
      std::signal(SIGUSR1, [](int) {});
      alarm(600);
      *result_ = transfer(ends_[1], reinterpret_cast<char*>(numbers.data()));
      _exit(0);
    }
    close(ends_[1]);
  }

  void await_sleep() const {
    for (std::string id, name, state; state != "S" && state != "Z";)
      std::ifstream("/proc/" + std::to_string(child_) + "/stat") >> id >> name >> state;
  }

  /// Gives the result that the stop left the call with. The signal comes while the child stands still.
  long interrupt(bool resumes = true, int signal = 0) const {
    user_regs_struct registers{};
    if (ptrace(PTRACE_SEIZE, child_, 0, 0) != 0) throw std::system_error(errno, std::generic_category(), "ptrace");
    ptrace(PTRACE_INTERRUPT, child_, 0, 0);
    waitpid(child_, nullptr, 0);
    ptrace(PTRACE_GETREGS, child_, 0, &registers);
    const auto cut = static_cast<long>(registers.rax);
    if (resumes && resume_cut_call(registers)) ptrace(PTRACE_SETREGS, child_, 0, &registers);
    send_signal(signal);
    ptrace(PTRACE_DETACH, child_, 0, 0);
    return cut;
  }

  void send_signal(int signal) const { kill(child_, signal); }

  void cut_short() const {
    await_sleep();
    const long cut = interrupt();
    EXPECT_GT(cut, 0);
    EXPECT_LT(cut, transfer_bytes);
  }

  [[nodiscard]] Transferred drain() const {
    Transferred received(numbers.size() + 1);
    long size = 0;
    for (long more = 1; more > 0; size += more)
      more = read(own_end(), reinterpret_cast<char*>(received.data()) + size, transfer_bytes + 4 - size);
    received.resize(size / 4);
    return received;
  }

  [[nodiscard]] long result() const {
    int status = -1;
    waitpid(child_, &status, 0);
    EXPECT_EQ(status, 0);
    return *result_;
  }

  void expect_all_sent(const Transfer& transfer) {
    start(transfer);
    cut_short();
    EXPECT_TRUE(drain() == numbers);
    EXPECT_EQ(result(), transfer_bytes);
  }

  void expect_all_received(const Transfer& transfer) {
    constexpr long early = 5000;
    const auto* bytes = reinterpret_cast<const char*>(numbers.data());
    use_sockets();
    ASSERT_EQ(write(own_end(), bytes, early), early);
    start([&](int end, char* /*bytes*/) {
      Transferred room(numbers.size());
      const long size = transfer(end, reinterpret_cast<char*>(room.data()));
      return room == numbers ? size : -1;
    });
    cut_short();
    send(own_end(), bytes + early, transfer_bytes - early, MSG_NOSIGNAL);
    EXPECT_EQ(result(), transfer_bytes);
  }

  void expect_ten_read(const Transfer& transfer) {
    ASSERT_EQ(write(own_end(), "few", 3), 3);
    start(transfer);
    // A terminal hands its bytes on a little later.
    do {
      await_sleep();
    } while (interrupt() != 3);
    await_sleep();
    ASSERT_EQ(write(own_end(), "another", 7), 7);
    EXPECT_EQ(result(), 10);
  }

  static std::array<iovec, 4> in_pieces(char* bytes) {
    return {{{bytes, 10}, {bytes + 10, 1 << 20}, {}, {bytes + 10 + (1 << 20), transfer_bytes - 10 - (1 << 20)}}};
  }
  static long write_all(int end, char* bytes) { return write(end, bytes, transfer_bytes); }

  Transferred numbers = Transferred(transfer_bytes / 4);

 private:
  std::array<int, 2> ends_{-1, -1};
  pid_t child_ = 0;
  long* result_ = static_cast<long*>(mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

TEST_F(CutCall, AStopAloneLeavesAWriteShort) {
  use_pipe();
  start(write_all);
  await_sleep();
  const long cut = interrupt(false);
  EXPECT_EQ(result(), cut);
  EXPECT_LT(cut, transfer_bytes);
}

TEST_F(CutCall, WriteToAPipeIsFinished) {
  use_pipe();
  expect_all_sent(write_all);
}

TEST_F(CutCall, WriteOfPiecesIsFinished) {
  use_pipe();
  expect_all_sent([](int end, char* bytes) { return writev(end, in_pieces(bytes).data(), 4); });
}

TEST_F(CutCall, SendIsFinished) {
  use_sockets();
  expect_all_sent([](int end, char* bytes) { return send(end, bytes, transfer_bytes, MSG_NOSIGNAL); });
}

TEST_F(CutCall, MessageIsFinished) {
  use_sockets();
  expect_all_sent([](int end, char* bytes) {
    std::array pieces = in_pieces(bytes);
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    return sendmsg(end, &message, 0);
  });
}

TEST_F(CutCall, FileIsSentWhole) {
  use_sockets();
  expect_all_sent([](int end, char* bytes) {
    const int file = memfd_create("sent", 0);
    off_t offset = 0;
    return write_all(file, bytes) + write_all(file, bytes) > 0 ? sendfile(end, file, &offset, transfer_bytes) : -1;
  });
}

TEST_F(CutCall, OneThatHasEndedWaitsForNoRoom) {
  use_sockets();
  start([](int end, char* bytes) {
    send(end, bytes, transfer_bytes, MSG_DONTWAIT);
    return resumed(100, SYS_sendfile, end, memfd_create("sent", 0), 0, transfer_bytes);
  });
  EXPECT_EQ(result(), 100);
}

TEST_F(CutCall, TheRestCanBeCutAgain) {
  use_pipe();
  start(write_all);
  cut_short();
  ASSERT_EQ(read(own_end(), Transferred(2048).data(), 8192), 8192);
  cut_short();
  EXPECT_TRUE(drain() == Transferred(numbers.begin() + 2048, numbers.end()));
  EXPECT_EQ(result(), transfer_bytes);
}

TEST_F(CutCall, AThreadCanBeStoppedAgainBeforeItHasRun) {
  use_pipe();
  start(write_all);
  await_sleep();
  EXPECT_GT(interrupt(true, SIGSTOP), 0);
  interrupt();
  send_signal(SIGCONT);
  EXPECT_TRUE(drain() == numbers);
  EXPECT_EQ(result(), transfer_bytes);
}

TEST_F(CutCall, OneThatIsAboutToBeMadeAgainIsLeft) {
  user_regs_struct registers{.rax = SYS_recvfrom, .rcx = 0x1002, .orig_rax = SYS_recvfrom, .rip = 0x1000};
  EXPECT_FALSE(resume_cut_call(registers));
}

TEST_F(CutCall, ASignalDuringTheStopEndsIt) {
  use_pipe();
  start(write_all);
  await_sleep();
  const long cut = interrupt(true, SIGUSR1);
  EXPECT_EQ(result(), cut);
}

TEST_F(CutCall, SoDoesALaterOneWhoseHandlerRestartsCalls) {
  use_pipe();
  start(write_all);
  await_sleep();
  const long cut = interrupt();
  await_sleep();
  send_signal(SIGUSR1);
  EXPECT_EQ(result(), cut);
}

TEST_F(CutCall, SoDoesTheSocketsTimeLimit) {
  use_sockets();
  start([](int end, char* bytes) {
    const timeval limit{.tv_usec = 1000};
    setsockopt(end, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    return resumed(10, SYS_write, end, bytes, transfer_bytes);
  });
  const long sent = result();
  EXPECT_GT(sent, 10);
  EXPECT_LT(sent, transfer_bytes);
}

TEST_F(CutCall, AReadWaitsForItsSocketsMinimum) {
  use_sockets();
  expect_ten_read([](int end, char* bytes) {
    constexpr int least = 10;
    setsockopt(end, SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
    return read(end, bytes, 100);
  });
}

TEST_F(CutCall, AndForItsTerminalsWhoseMasterHasNone) {
  use_terminal();
  expect_ten_read([](int end, char* bytes) { return write(end, "next", 4) == 4 ? read(end, bytes, 100) : -1; });
  EXPECT_EQ(resumed(3, SYS_read, own_end(), numbers.data(), 100), 3);
}

TEST_F(CutCall, AnErrorIsLeftForTheNextCall) {
  use_sockets();
  ASSERT_EQ(write(own_end(), "few", 3), 3);
  start([](int end, char* bytes) {
    return write(end, "unread", 6) == 6 && recv(end, bytes, 100, MSG_WAITALL) == 3 && recv(end, bytes, 1, 0) < 0 ? errno
                                                                                                                 : 0;
  });
  cut_short();
  await_sleep();
  hang_up();
  EXPECT_EQ(result(), ECONNRESET);
}

TEST_F(CutCall, RegistersAndTheRedZoneStay) {
  use_pipe();
  expect_all_sent([](int end, char* bytes) {
    long result = SYS_write, descriptor = end, size = transfer_bytes, changes = 0;
    const char* start = bytes;
    asm volatile(
        "sub $256, %%rsp; movq $7, -128(%%rsp); mov $8, %%r8; mov $9, %%r9; mov $10, %%r10; stc\n"
        "syscall\n"
        "setnc %b1; xor $7, %1; xor -128(%%rsp), %1; add $256, %%rsp\n"
        "xor $8, %%r8; xor $9, %%r9; xor $10, %%r10; or %%r8, %1; or %%r9, %1; or %%r10, %1"
        : "+a"(result), "+b"(changes), "+D"(descriptor), "+S"(start), "+d"(size)
        :
        : "rcx", "r8", "r9", "r10", "r11", "memory");
    return changes == 0 && descriptor == end && start == bytes && size == transfer_bytes ? result : -1;
  });
}

TEST_F(CutCall, ReceivingAllIsFinished) {
  expect_all_received([](int end, char* bytes) { return recv(end, bytes, transfer_bytes, MSG_WAITALL); });
}

TEST_F(CutCall, ReceivingAWholeMessageIsFinished) {
  expect_all_received([](int end, char* bytes) {
    std::array pieces = in_pieces(bytes);
    msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    return recvmsg(end, &message, MSG_WAITALL);
  });
}

TEST_F(CutCall, APeerThatLeavesEndsItWithWhatWasSent) {
  use_sockets();
  start(write_all);
  await_sleep();
  const long cut = interrupt();
  await_sleep();
  shutdown(own_end(), SHUT_RDWR);
  EXPECT_EQ(result(), cut);
}

TEST_F(CutCall, AWaitThatFailedIsMadeAgain) {
  use_sockets();
  start([](int end, char* bytes) {
    const timeval limit{.tv_sec = 1000};
    setsockopt(end, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    return read(end, bytes, transfer_bytes);
  });
  await_sleep();
  EXPECT_EQ(interrupt(), -EINTR);
  ASSERT_EQ(send(own_end(), "few", 3, MSG_NOSIGNAL), 3);
  EXPECT_EQ(result(), 3);
}

TEST_F(CutCall, EndlessSourcesFillTheBuffer) {
  const int zeros = open("/dev/zero", O_RDONLY);
  EXPECT_EQ(resumed(4096, SYS_read, zeros, numbers.data(), transfer_bytes), transfer_bytes);
  EXPECT_EQ(std::ranges::count(numbers, 0), std::ssize(numbers) - 1024);
  EXPECT_EQ(resumed(256, SYS_getrandom, numbers.data(), 8192, 0), 8192);
  close(zeros);
}

TEST_F(CutCall, CountsThatAreMeantToBeShortStaySo) {
  for (const int type : {SOCK_STREAM, SOCK_SEQPACKET}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, type, 0, ends.data()), 0);
    ASSERT_EQ(write(ends[1], "next", 4), 4);
    EXPECT_EQ(resumed(4, SYS_read, ends[0], numbers.data(), 8), 4);
    EXPECT_EQ(resumed(4, SYS_recvfrom, ends[0], numbers.data(), 8, 0), 4);
    EXPECT_EQ(resumed(4, SYS_sendto, ends[0], numbers.data(), 8, MSG_DONTWAIT), 4);
    EXPECT_EQ(resumed(4, SYS_recvfrom, ends[0], numbers.data(), 8, MSG_WAITALL), type == SOCK_STREAM ? 8 : 4);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    EXPECT_EQ(resumed(4, SYS_write, ends[0], numbers.data(), 8), 4);
    for (const int end : ends) close(end);
  }
}

}  // namespace
}  // namespace tallymem::record::scan
