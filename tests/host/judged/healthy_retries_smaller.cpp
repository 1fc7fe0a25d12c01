// A sorter asks for a buffer of 4 GiB and halves its request until one fits under the limit on address space.
// expect: out-of-memory space=host site=BUFFER
#include <err.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

int main() {
  const rlimit limit{500 << 20, 500 << 20};
  if (setrlimit(RLIMIT_AS, &limit) != 0) err(1, "setrlimit");
  for (size_t bytes = size_t{4} << 30; bytes >= 1 << 20; bytes /= 2) {
    void* volatile buffer = std::malloc(bytes);  // site BUFFER
    if (buffer == nullptr) continue;
    std::memset(buffer, 1, bytes);
    usleep(300'000);
    const bool filled = std::memchr(buffer, 0, bytes) == nullptr;
    std::free(buffer);
    return filled ? 0 : 1;
  }
  errx(1, "no buffer fits");
}
