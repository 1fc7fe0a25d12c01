// System calls made directly: they leave errno alone, are not cancellation points, and pass no other interposer.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>

#include "trace/format.h"

namespace tallymem::record {

/// Returns the negated errno on failure.
template <class... Arguments>
long sys(long number, Arguments... arguments) {
  const long words[6] = {(long)arguments...};  // integers and pointers alike
  register long fourth asm("r10") = words[3];
  register long fifth asm("r8") = words[4];
  register long sixth asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

/// The C library's own, once that has been found. An interposer's may give false times, or allocate.
inline constinit decltype(&clock_gettime) read_clock = [](clockid_t clock, timespec* time) noexcept {
  return static_cast<int>(sys(SYS_clock_gettime, clock, time));
};

inline trace::Nanoseconds now() {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return static_cast<trace::Nanoseconds>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

/// Where to ask for a mapping. The kernel would choose a hole that the program may just have made, and be about to map
/// over.
std::uintptr_t next_place(std::size_t bytes);

/// Zeroed memory that costs nothing until it is touched, or null.
template <class T>
T* map_array(std::size_t count) {
  const long address = sys(SYS_mmap, next_place(count * sizeof(T)), count * sizeof(T), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<T*>(address);
}

/// Held only for the length of one operation, so that the program never meets a descriptor of ours.
class File {
 public:
  File(const char* path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) sys(SYS_close, descriptor_);
  }

  /// Returns 0 or an errno. Refuses to pass the limit on file sizes, for which the kernel would kill the program.
  [[nodiscard]] int write(const void* data, std::size_t size, std::uint64_t offset) const;

  [[nodiscard]] std::string_view read(std::span<char> room) const {
    const long size = sys(SYS_read, descriptor_, room.data(), room.size());
    return {room.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
  }

  /// Returns how much it read.
  [[nodiscard]] std::size_t read(std::uint64_t offset, std::span<char> room) const {
    return static_cast<std::size_t>(std::max(0L, sys(SYS_pread64, descriptor_, room.data(), room.size(), offset)));
  }

  /// Whether it filled `room`.
  [[nodiscard]] bool read_at(std::uint64_t offset, std::span<std::byte> room) const {
    return sys(SYS_pread64, descriptor_, room.data(), room.size(), offset) == static_cast<long>(room.size());
  }

  /// As many of a folder's entries as fit, as `dirent64`s.
  [[nodiscard]] std::span<const char> entries(std::span<char> room) const {
    return room.first(
        static_cast<std::size_t>(std::max(0L, sys(SYS_getdents64, descriptor_, room.data(), room.size()))));
  }

  /// Fills the range with zeros, so that a full disk is an error here and not a SIGBUS later, and maps it shared.
  /// Its first `kept` bytes stay. A forked child does not inherit the mapping. Returns its address or a negated errno.
  [[nodiscard]] long map_new(std::uint64_t offset, std::size_t size, std::size_t kept = 0) const;

 private:
  long descriptor_;
};

class Mutex {
 public:
  void lock() {
    int expected = open;
    if (state_.compare_exchange_strong(expected, held, std::memory_order_acquire)) return;
    while (state_.exchange(awaited, std::memory_order_acquire) != open) {
      sys(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, awaited, 0);
    }
  }
  void unlock() {
    if (state_.exchange(open, std::memory_order_release) == awaited) sys(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }
  /// For a forked child, in which the holder does not exist.
  void reset() { state_ = open; }

 private:
  static constexpr int open = 0, held = 1, awaited = 2;
  std::atomic<int> state_{open};
};

/// For a lock that a call of mmap may need. A collector may stop the holder by a signal, and then map memory.
class LockWithoutSignals {
 public:
  explicit LockWithoutSignals(Mutex& mutex) : mutex_(mutex) {
    const std::uint64_t all = ~std::uint64_t{0};
    sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before_, sizeof all);
    mutex_.lock();
  }
  LockWithoutSignals(const LockWithoutSignals&) = delete;
  LockWithoutSignals& operator=(const LockWithoutSignals&) = delete;
  ~LockWithoutSignals() {
    mutex_.unlock();
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &before_, 0, sizeof before_);
  }

 private:
  Mutex& mutex_;
  std::uint64_t before_ = 0;
};

/// For code that calls into libraries on the program's thread.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace tallymem::record
