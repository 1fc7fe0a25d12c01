// System calls made directly: they leave errno alone, are not cancellation points, and pass no other interposer.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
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
long sys(long number, Arguments... arguments) noexcept {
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

/// How far this process's clock is ahead of that of `run`, modulo 2^64.
inline constinit trace::Nanoseconds clock_lead = 0;

/// Call at the start of each image, since a fork or an exec may have led into another time namespace.
void find_clock_lead();

inline trace::Nanoseconds now() {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return static_cast<trace::Nanoseconds>(time.tv_sec) * 1'000'000'000 + time.tv_nsec - clock_lead;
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

/// The kernel copies the signal set in before it rejects the first argument.
inline bool is_page_readable(std::uintptr_t address) {
  const std::uintptr_t page = address & ~(trace::page_bytes - 1);
  return page != 0 && sys(SYS_rt_sigprocmask, -1, page, 0, 8) == -EINVAL;
}

/// Returns the mask to put back. An asynchronous cancellation is held off too.
inline std::uint64_t block_signals() {
  const std::uint64_t all = ~std::uint64_t{0};
  std::uint64_t before = 0;
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
  return before;
}

inline void restore_signals(std::uint64_t mask) { sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask); }

class WithoutSignals {
 public:
  WithoutSignals() = default;
  WithoutSignals(const WithoutSignals&) = delete;
  WithoutSignals& operator=(const WithoutSignals&) = delete;
  ~WithoutSignals() { restore_signals(before_); }

 private:
  std::uint64_t before_ = block_signals();
};

/// Held only for the length of one operation, and with signals blocked, so that only the program's other threads can
/// meet a descriptor of ours. Were one to close it and open a file, that would get its number and our writes: see
/// `is_programs` and `WithoutFiles`.
class File {
 public:
  File(const char* path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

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

  /// Whether the descriptor is open, and not for a `File`. If so, no `File` can get its number until it is closed.
  static bool is_programs(int descriptor);

  static void forget_parent();

 private:
  /// The last defence, against a program that closes descriptors by a route that has no hook.
  [[nodiscard]] bool is_lost() const;

  long descriptor_;
};

/// While one lives no other thread has a `File`, so the program may close or replace descriptors that it never opened.
class WithoutFiles {
 public:
  WithoutFiles();
  WithoutFiles(const WithoutFiles&) = delete;
  WithoutFiles& operator=(const WithoutFiles&) = delete;
  ~WithoutFiles();

 private:
  WithoutSignals quiet_;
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
  explicit LockWithoutSignals(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  LockWithoutSignals(const LockWithoutSignals&) = delete;
  LockWithoutSignals& operator=(const LockWithoutSignals&) = delete;
  ~LockWithoutSignals() { mutex_.unlock(); }

 private:
  WithoutSignals quiet_;
  Mutex& mutex_;
};

/// For code that calls into libraries on the program's thread. It also keeps a cancellation from acting there, where
/// the program expects none and our locks would stay held.
class KeepErrno {
 public:
  KeepErrno() {
    // Enabling an asynchronous one again would not give the thread its result, PTHREAD_CANCELED.
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type_);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() {
    pthread_setcancelstate(cancel_state_, &cancel_state_);
    pthread_setcanceltype(cancel_type_, &cancel_type_);
    errno = saved_;
  }

 private:
  int saved_ = errno;
  int cancel_type_ = PTHREAD_CANCEL_DEFERRED;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace tallymem::record
