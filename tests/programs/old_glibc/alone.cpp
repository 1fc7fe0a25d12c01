// Links neither libdl nor libpthread, and calls all that the recorder stands in front of. It frees most of a heap,
// leaks, and ends with status 7.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int block_bytes = 64 << 10;
constexpr int leak_bytes = 2 << 20;
volatile std::sig_atomic_t handled;
void* blocks[512];

void* filled(void* block, int bytes) { return std::memset(block, 1, bytes); }

}  // namespace

int main(int count, char** /*words*/) {
  const struct sigaction action{{[](int) { handled = handled + 1; }}};
  sigaction(SIGUSR1, &action, nullptr);
  std::signal(SIGUSR2, action.sa_handler);
  std::raise(SIGUSR1);
  std::raise(SIGUSR2);

  for (void*& block : blocks) block = filled(std::malloc(block_bytes), block_bytes);
  for (int round = 0; round < 40; ++round) {
    filled(std::malloc(leak_bytes), leak_bytes);  // leak
    usleep(12'000);
  }
  for (int index = 0; index < 511; ++index) std::free(blocks[index]);
  if (count > 1) usleep(100'000);  // so that no census that began among those is the last
  _exit(handled == 2 && close(0) == 0 && close(0) == -1 ? 7 : 1);
}
