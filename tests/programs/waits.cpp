// Programs whose descriptors, and calls that wait on them, must not notice a scan.
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "program.h"

namespace {

constexpr int steps = 100;

void take(std::size_t bytes) {
  static std::vector<void*> table;
  table.push_back(std::memset(std::malloc(bytes), 1, bytes));
}

/// Far enough for several scans.
void grow(int microseconds = 0) {
  for (int step = 0; step < steps; ++step) {
    take(MiB);
    if (microseconds != 0) usleep(microseconds);
  }
}

std::array<int, 2> sockets() {
  std::array<int, 2> ends{};
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  return ends;
}

/// Gives the thread once it waits.
template <class Call>
std::thread waiting_in(Call call) {
  std::atomic<long> id = 0;
  std::thread thread([&id, call] {
    id = syscall(SYS_gettid);
    call();
  });
  for (std::string word, state; state != "S";)
    std::ifstream("/proc/self/task/" + std::to_string(id) + "/stat") >> word >> word >> state;
  return thread;
}

std::thread reading(int descriptor, long expected) {
  return waiting_in([=] {
    char room[100];
    EXPECT(read(descriptor, room, sizeof room) == expected);
  });
}

void locking() {
  for (int step = 0; step < steps; ++step) {
    const int file = open("lock", O_RDWR | O_CREAT, 0600);
    EXPECT(flock(file, LOCK_EX | LOCK_NB) == 0);
    void* view = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, file, 0);
    take(2 * MiB);
    EXPECT(munmap(view, 4096) == 0 && close(file) == 0);
  }
}

void long_writes() {
  static std::array<char, 16 * MiB> bytes;
  static std::atomic<bool> is_done;
  int ends[2];
  EXPECT(pipe(ends) == 0);
  std::thread([source = ends[0]] {
    for (char room[1 << 16]; read(source, room, sizeof room) > 0;) {
    }
  }).detach();
  // The kernel has counted nothing yet of a new thread, which so passes for one that only computes.
  std::jthread writers([sink = ends[1]] {
    while (!is_done) std::thread([=] { EXPECT(write(sink, bytes.data(), bytes.size()) == std::ssize(bytes)); }).join();
  });
  grow(4000);
  is_done = true;
}

/// Its reads wait for ten bytes, and three have come.
std::array<int, 2> patient_sockets() {
  const std::array ends = sockets();
  constexpr int least = 10;
  EXPECT(write(ends[1], "few", 3) == 3 && setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least) == 0);
  return ends;
}

void patient_read() {
  const auto [own, other] = patient_sockets();
  std::thread reader = reading(own, 10);
  grow();
  EXPECT(write(other, "another", 7) == 7);
  reader.join();
}

void patient_read_ended_by_signal() {
  std::signal(SIGUSR1, [](int) {});
  const auto [own, other] = patient_sockets();
  std::thread reader = reading(own, 3);
  grow();
  EXPECT(pthread_kill(reader.native_handle(), SIGUSR1) == 0);
  alarm(60);
  reader.join();
}

/// The read goes on with the file that it began with.
void changed_under_reader(void (*change)(int descriptor)) {
  const auto [own, other] = sockets();
  std::thread reader = reading(own, 5);
  change(own);
  grow();
  EXPECT(write(other, "hello", 5) == 5);
  reader.join();
}

/// The call never returns, since the program ends first.
void closed_under(void (*wait)(int), int descriptor = sockets()[0]) {
  waiting_in([=] {
    wait(descriptor);
    EXPECT(false);
  }).detach();
  // After a scan, a call may go on under another number.
  grow();
  close(descriptor);
  // Whatever a scan at the exit has woken must get its turn.
  std::atexit([] { usleep(100'000); });
}

void wait_in_read(int descriptor) {
  char byte = 0;
  EXPECT(read(descriptor, &byte, 1) == 1);
}

void wait_in_poll(int descriptor) {
  // As many as a futex's command, which stands in the same register.
  std::array<pollfd, 9> asked{};
  asked.fill({descriptor, static_cast<short>(~(POLLOUT | POLLWRNORM | POLLWRBAND))});
  poll(asked.data(), asked.size(), -1);
}

void wait_in_select(int descriptor) {
  fd_set asked{};
  FD_SET(descriptor, &asked);
  select(descriptor + 1, &asked, nullptr, nullptr, nullptr);
}

void wait_in_epoll(int descriptor) {
  epoll_event event{};
  epoll_wait(descriptor, &event, 1, -1);
}

void still_waiting() {
  for (const auto wait : {wait_in_read, wait_in_poll, wait_in_select})
    waiting_in([wait, own = sockets()[0]] { wait(own); }).detach();
  waiting_in([] {
    static std::timed_mutex never_free;
    std::thread([] { never_free.lock(); }).join();
    EXPECT(never_free.try_lock_for(std::chrono::hours(1)));
  }).detach();
  waiting_in([own = epoll_create1(0)] { wait_in_epoll(own); }).detach();
  grow();
}

/// Locks a file and closes it, again and again. The scan's helper comes to its copy after many others.
void reopening(void (*release)(int), const char* name = "lock") {
  for (int spare = 0; spare < 500; ++spare) EXPECT(open("/dev/null", O_RDONLY) >= 0);
  const std::jthread locker([=](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int file = open(name, *name == '.' ? O_RDONLY : O_RDWR | O_CREAT, 0600);
      EXPECT(flock(file, LOCK_EX | LOCK_NB) == 0);
      usleep(50);
      release(file);
    }
  });
  grow(1000);
}

void replace(int file) {
  static const int again = open("lock", O_RDWR);
  EXPECT(dup2(STDERR_FILENO, file) == file && flock(again, LOCK_EX | LOCK_NB) == 0 && flock(again, LOCK_UN) == 0);
  close(file);
}

/// An epoll that is closed leaves the one that watches it.
void nested_epolls() {
  const std::jthread nester([](const std::stop_token& stop) {
    const int outer = epoll_create1(0), rung = eventfd(1, 0);
    for (epoll_event event{EPOLLIN}; !stop.stop_requested();) {
      const int inner = epoll_create1(0);
      EXPECT(epoll_ctl(inner, EPOLL_CTL_ADD, rung, &event) == 0 && epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event) == 0);
      usleep(50);
      EXPECT(close(inner) == 0 && epoll_wait(outer, &event, 1, 0) == 0);
    }
  });
  grow(1000);
}

/// A thread that writes and never waits is not stopped.
void keep_writing() {
  static const int sink = open("/dev/null", O_WRONLY);
  for (int turn = 0; turn < 200; ++turn) EXPECT(write(sink, "", 1) == 1);
}

/// Only epoll has the pointers, and it is given more while the program ends.
void registering(void (*between)()) {
  static std::atomic<int> count;
  rlimit limit{};
  EXPECT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = limit.rlim_max;
  EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  std::thread([between] {
    for (const int poll = epoll_create1(0); count < 3900; ++count) {
      const int bell = eventfd(0, 0);
      epoll_event event{EPOLLIN, {.ptr = std::calloc(1, 2000)}};
      EXPECT(epoll_ctl(poll, EPOLL_CTL_ADD, bell, &event) == 0);
      between();
    }
  }).detach();
  while (count < 3000) usleep(100);
  _exit(0);
}

/// Made on another thread, whose stack is then no root.
std::uintptr_t disguised_block() {
  std::uintptr_t block = 0;
  const auto make = [] { return reinterpret_cast<std::uintptr_t>(std::malloc(40 * MiB)); };
  std::thread([&] { block = make() ^ 1UL << 40; }).join();
  return block;
}

/// A thread that reads is left alone until the exit, when it has ended.
void in_readers_register() {
  const auto [own, other] = sockets();
  int is_ready = 0;
  std::thread reader([descriptor = own, &is_ready] {
    char room = 0;
    std::uintptr_t block = disguised_block();
    // Undoes the disguise in a register, says so, and reads.
    asm volatile("btc $40, %0; lock incl %1; xor %%eax, %%eax; syscall"
                 : "+b"(block), "+m"(is_ready)
                 : "D"(descriptor), "S"(&room), "d"(1)
                 : "rax", "rcx", "r11", "memory");
  });
  while (std::atomic_ref(is_ready) == 0) usleep(100);
  grow(4000);
  EXPECT(write(other, "", 1) == 1);
  reader.join();
}

void serving_files() {
  EXPECT(open("/dev/fuse", O_RDWR) >= 0);
  grow();
}

}  // namespace

int main(int count, char** words) {
  return run_named(
      {{"locking", locking},
       {"long_writes", long_writes},
       {"patient_read", patient_read},
       {"patient_read_ended_by_signal", patient_read_ended_by_signal},
       {"replaced_under_reader", [] { changed_under_reader([](int own) { dup2(open("/dev/zero", O_RDONLY), own); }); }},
       {"unblocked_under_reader", [] { changed_under_reader([](int own) { fcntl(own, F_SETFL, O_NONBLOCK); }); }},
       {"closed_under_read", [] { closed_under(wait_in_read); }},
       {"closed_under_poll", [] { closed_under(wait_in_poll); }},
       {"closed_under_select", [] { closed_under(wait_in_select); }},
       {"closed_under_epoll", [] { closed_under(wait_in_epoll, epoll_create1(0)); }},
       {"still_waiting", still_waiting},
       {"close", [] { reopening([](int file) { close(file); }); }},
       {"fclose", [] { reopening([](int file) { std::fclose(fdopen(file, "r")); }); }},
       {"closedir", [] { reopening([](int file) { closedir(fdopendir(file)); }, "."); }},
       {"syscall", [] { reopening([](int file) { syscall(SYS_close, file); }); }},
       {"dup2", [] { reopening(replace); }},
       {"nested_epolls", nested_epolls},
       {"registering_stopped", [] { registering([] { usleep(20); }); }},
       {"registering_unstopped", [] { registering(keep_writing); }},
       {"in_readers_register", in_readers_register},
       {"serving_files", serving_files}},
      count, words);
}
