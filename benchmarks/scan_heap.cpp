// Builds a heap that is full of pointers, loses a twentieth of it, and ends: scan_heap MEBIBYTES LARGEST_BLOCK
#include <cstdlib>
#include <cstring>
#include <random>

struct Node {
  Node* next;
  Node* other;
};

// Each block goes to the front of a random list, and points into another, so that no walk goes in order.
Node* lists[1 << 16];

int main(int count, char** words) {
  if (count != 3) return 2;
  const std::size_t total = std::strtoul(words[1], nullptr, 10) << 20, largest = std::strtoul(words[2], nullptr, 10);
  std::mt19937_64 random(largest);
  for (std::size_t made = 0; made < total;) {
    const std::uint64_t dice = random();
    const std::size_t bytes = sizeof(Node) + (dice >> 40) % (largest - sizeof(Node));
    auto* node = static_cast<Node*>(std::memset(std::malloc(bytes), static_cast<int>(dice % 251), bytes));
    Node*& list = lists[dice % std::size(lists)];
    *node = {list, lists[(dice >> 16) % std::size(lists)]};
    if ((dice >> 32) % 20 != 0) list = node;
    asm volatile("" : : "r"(node) : "memory");
    made += bytes + 16;
  }
}
