// Preloaded into tallymem, it stands for a slow file system. Each look at a chunk's header takes 2 ms, and no events
// can be read while the file "hold" exists.
#define _GNU_SOURCE  // NOLINT(*-reserved-*)
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { chunk_header_bytes = 32 };

ssize_t pread(int file, void* room, size_t size, off_t offset) {
  char link[32];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/events-") != NULL) {
    if (size == chunk_header_bytes) usleep(2000);
    for (; access("hold", F_OK) == 0; usleep(10000)) close(creat("held", 0600));
  }
  return syscall(SYS_pread64, file, room, size, offset);
}
