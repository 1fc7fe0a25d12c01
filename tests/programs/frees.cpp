#include <cstdlib>
#include <ctime>

extern "C" {

void release_in_library(void* block) { std::free(block); }

/// The loader allocates it, at a thread's first use.
char* own_storage() {
  static thread_local char storage[3 << 20];
  return storage;
}

/// For when it is preloaded, as a library that fakes the time is.
int clock_gettime(clockid_t /*clock*/, timespec* time) {
  std::free(std::malloc(8));
  *time = {};
  return 0;
}
}
