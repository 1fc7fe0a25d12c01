// Requests replace buffers of random sizes, whose sum wanders. One large table lies in the same vector.
// reject: rising
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <random>
#include <vector>

std::vector<void*> slots(65);

[[gnu::noinline]] void* make(size_t bytes) { return std::malloc(bytes); }

int main(int count, char** /*arguments*/) {
  std::mt19937 random(7 + count);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  for (size_t slot = 0; slot < 64; ++slot) slots[slot] = make(9 << 19);
  slots[64] = make(400 << 20);
  for (int request = 0; request < 1500; ++request) {
    char letter = 0;
    if (write(ends[0], &letter, 1) != 1 || read(ends[1], &letter, 1) != 1) return 1;
    void*& slot = slots[random() % 64];
    std::free(slot);
    slot = make((1 << 19) + random() % (8 << 20));
  }
}
