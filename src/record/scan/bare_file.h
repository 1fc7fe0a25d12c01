#pragma once

#include <dirent.h>

#include <charconv>

#include "record/core/sys.h"
#include "record/core/text.h"

namespace tallymem::record::scan {

/// Where the link in /proc of an epoll's descriptor leads.
constexpr std::string_view epoll_target = "anon_inode:[eventpoll]";

/// As much of it as fits, or nothing.
inline std::string_view read_link(long folder, const char* path, std::span<char> room) {
  const long size = sys(SYS_readlinkat, folder, path, room.data(), room.size());
  return {room.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

/// A file of the helper or the snapshot. Those have descriptors of their own, and so need none of the care that `File`
/// takes, for which they might wait on a thread that stands still.
class BareFile {
 public:
  explicit BareFile(const char* path, int flags = O_RDONLY)
      : descriptor_(sys(SYS_openat, AT_FDCWD, path, flags, 0600)) {}
  BareFile(const BareFile&) = delete;
  BareFile& operator=(const BareFile&) = delete;
  ~BareFile() { sys(SYS_close, descriptor_); }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] long descriptor() const { return descriptor_; }

  [[nodiscard]] std::string_view read(std::span<char> room, std::uint64_t offset = 0) const {
    const long size = sys(SYS_pread64, descriptor_, room.data(), room.size(), offset);
    return {room.data(), static_cast<std::size_t>(std::max(size, 0L))};
  }

  [[nodiscard]] bool write(std::span<const std::byte> bytes) const {
    for (long written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
      written = sys(SYS_write, descriptor_, bytes.data(), bytes.size());
      if (written <= 0) return false;
    }
    return true;
  }

  template <class Visit>
  void for_each_line(Visit visit) const {
    char room[8192];
    std::size_t kept = 0;
    for (long got = 0; (got = sys(SYS_read, descriptor_, room + kept, sizeof room - kept)) > 0;) {
      std::string_view rest(room, kept + got);
      for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
        visit(std::string_view(rest.data(), end));
      std::memmove(room, rest.data(), kept = rest.size());
    }
  }

  /// The entries of a folder whose names are numbers.
  template <class Visit>
  void for_each_number(Visit visit) const {
    alignas(dirent64) char room[4096];
    for (long got = 0; (got = sys(SYS_getdents64, descriptor_, room, sizeof room)) > 0;) {
      for (long at = 0; at < got;) {
        const auto* entry = reinterpret_cast<const dirent64*>(room + at);
        at += entry->d_reclen;
        const std::string_view name(entry->d_name);
        if (int number = 0; std::from_chars(name.begin(), name.end(), number).ec == std::errc{}) visit(number);
      }
    }
  }

 private:
  long descriptor_;
};

}  // namespace tallymem::record::scan
