// A language runtime reserves 64 GiB for its heap and maps 1 GiB for a sparse table. It touches 32 MiB of the one and
// a few pages of the other, and unmaps neither.
#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

char* map(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) err(1, "mmap");
  return static_cast<char*>(start);
}

int main() {
  constexpr size_t nursery = 32 << 20;
  char* heap = map(size_t{64} << 30, PROT_NONE);
  char* table = map(size_t{1} << 30, PROT_READ | PROT_WRITE);
  if (mprotect(heap, nursery, PROT_READ | PROT_WRITE) != 0) err(1, "mprotect");
  for (int collection = 0; collection < 40; ++collection) {
    std::memset(heap, collection, nursery);
    table[size_t{128 << 20} * (collection % 8)] = heap[collection];
    usleep(15'000);
  }
}
