#include "record/core/sys.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "trace/host_format.h"

namespace tallymem::record {
namespace {

char zeros[256 << 10];  // never written, so it takes no memory

std::atomic<std::uint64_t> placed;

}  // namespace

std::uintptr_t next_place(std::size_t bytes) {
  const std::size_t pages = (bytes + trace::page_bytes - 1) / trace::page_bytes;
  return trace::recorder_window + placed.fetch_add(pages * trace::page_bytes) % trace::recorder_window_bytes;
}

File::File(const char* path, int flags) : descriptor_(sys(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600)) {
  // A program that has closed a standard stream may still write to it, from another thread.
  constexpr long first_free = 3;
  if (descriptor_ >= 0 && descriptor_ < first_free) {
    sys(SYS_close, std::exchange(descriptor_, sys(SYS_fcntl, descriptor_, F_DUPFD_CLOEXEC, first_free)));
  }
}

int File::write(const void* data, std::size_t size, std::uint64_t offset) const {
  if (descriptor_ < 0) return static_cast<int>(-descriptor_);
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (offset + size > limit.rlim_cur) return EFBIG;
  for (std::size_t done = 0; done < size;) {
    const long written =
        sys(SYS_pwrite64, descriptor_, static_cast<const char*>(data) + done, size - done, offset + done);
    if (written == -EINTR) continue;
    if (written <= 0) return written < 0 ? static_cast<int>(-written) : EIO;
    done += written;
  }
  return 0;
}

long File::map_new(std::uint64_t offset, std::size_t size, std::size_t kept) const {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  for (std::size_t done = kept; done < size; done += sizeof zeros) {
    if (const int error = write(zeros, std::min(sizeof zeros, size - done), offset + done)) return -error;
  }
  const long address = sys(SYS_mmap, next_place(size), size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, offset);
  if (address < 0) return address;
  sys(SYS_madvise, address, size, MADV_DONTFORK);
  // One call in place of a fault for each page. A kernel that does not know it takes the faults.
  sys(SYS_madvise, address, size, populate_write);
  return address;
}

}  // namespace tallymem::record
